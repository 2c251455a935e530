"""Lists, times and amounts, as surveys and logs write them."""

import time
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import libsvm_ml as ml

OPTIONS = [
    "Books and road maps",
    "A phone with a map of the area",
    "Asking people on the street",
    "The signs along the way",
    "I just drive and hope for the best",
]


def read(cells, **options):
    frame = pd.DataFrame({"c": cells, "y": np.resize(["a", "b"], len(cells))})
    frame.to_csv("t.csv", index=False)
    return ml.read_dataset("t.csv", labels="y", **options)


def kind_of(cells):
    return read(cells).describe().split("\nc ")[1].split()[0]


def features_of(times):
    return ml.read_dataset(
        pd.DataFrame({"c": times, "y": np.resize(["a", "b"], len(times))}), labels="y"
    ).X


@pytest.mark.parametrize("separator", [";", ", "])
def test_a_few_long_options_make_a_list(separator):
    ticked = np.random.default_rng(0).random((300, 5)) < 0.45
    ticked[:, 0] |= ~ticked.any(axis=1)
    data = read([separator.join(np.array(OPTIONS)[row]) for row in ticked])
    assert (sparse.csr_array(data.X).toarray() != 0).tolist() == ticked[
        :, np.argsort(OPTIONS)
    ].tolist()


@pytest.mark.filterwarnings("ignore:columns .*(set aside|taken for text)")
def test_varied_titles_and_sentences_with_a_separator_are_text():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("aeioulmnrst"), 5)) for _ in range(200)]
    titles = [" ".join(rng.choice(words, 3)) + f" | Site {words[at % 4]}" for at in range(300)]
    assert kind_of(titles) == "text"
    signs = [chr(0x4E00 + at) for at in range(300)]
    sentences = ["".join(rng.choice(signs, 14)) for _ in range(300)]
    sentences[::6] = [f"{each[:7]};{each[7:]}" for each in sentences[::6]]
    assert kind_of(sentences) == "text"


@pytest.mark.filterwarnings("ignore:columns .*(set aside|taken for text)")
def test_sentences_from_a_few_clauses_are_text():
    greetings = ["Hello to all of you", "Sorry to bother you again", "Good morning from the north"]
    greetings += [f"{each} today" for each in greetings]
    assert kind_of([f"{a}, {b.lower()}." for a in greetings for b in OPTIONS]) == "text"


def test_ranges_of_hours_are_categories():
    data = read(["08:00-12:00", "09:00-11:00", "13:00-17:00"] * 10)
    assert data.X[:3].tolist() == np.eye(3).tolist()


def test_an_open_order_is_refused_with_a_flag_that_works():
    cells = ["24/03/04", "23/05/06", "22/01/02"] * 4
    with pytest.raises(ValueError, match="--date"):
        read(cells)
    expected = features_of([datetime.strptime(cell, "%y/%m/%d") for cell in cells])
    np.testing.assert_allclose(read(cells, dates={"c": "%y/%m/%d"}).X, expected)


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["99/03/04", "99/03/25"], [(1999, 3, 4), (1999, 3, 25)]),
        (["3/14/45", "3/14/99", "7/20/68"], [(1945, 3, 14), (1999, 3, 14), (1968, 7, 20)]),
        (["3/14/98", "3/14/03"], [(1998, 3, 14), (2003, 3, 14)]),
    ],
)
def test_a_column_has_one_order_and_no_jump_of_a_century(cells, days):
    expected = features_of([datetime(*day) for day in days] * 4)
    np.testing.assert_allclose(read(cells * 4).X, expected)


@pytest.fixture(params=["UTC", "America/New_York", "Asia/Kolkata"])
def machine_zone(request):
    if not hasattr(time, "tzset"):
        if request.param != "UTC":
            pytest.skip("Windows has no tzset")
        yield
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("machine_zone")
@pytest.mark.parametrize(
    ("pattern", "hours_ahead"),
    [
        ("%Y/%m/%d %I:%M:%S %p GMT+5:30", 5.5),
        ("%a %b %d %H:%M:%S %Y", 0),
        ("%Y-%m-%d %H:%M:%S EDT", -4),
        ("%d/%b/%Y:%H:%M:%S +0100", 1),
    ],
)
def test_the_times_of_logs_are_the_same_in_every_zone(pattern, hours_ahead):
    times = [datetime(2021, 5, 6, 14) + timedelta(hours=31 * at) for at in range(40)]
    data = read([moment.strftime(pattern) for moment in times])
    in_utc = [moment - timedelta(hours=hours_ahead) for moment in times]
    np.testing.assert_allclose(data.X, features_of(in_utc), atol=1e-9)
    assert in_utc[0].strftime("%Y-%m-%dT%H:%M") in data.describe()


@pytest.mark.parametrize(
    "pattern", ["A${:.2f}", "R$ {:.2f}", "CAD {:,.2f}", "{:.2f}°C", "{:.2f} kg"]
)
def test_amounts_in_one_unit_are_numbers(pattern):
    amounts = np.random.default_rng(0).uniform(0, 3000, 50).round(2)
    assert read(list(map(pattern.format, amounts))).X[:, 0].tolist() == amounts.tolist()


@pytest.mark.parametrize("patterns", [("A${}", "R$ {}"), ("{}°C", "{}°F"), ("{} kg", "{} g")])
def test_mixed_units_are_refused(patterns):
    amounts = np.random.default_rng(0).uniform(0, 300, 50).round(2)
    with pytest.raises(ValueError, match=r"unit|currenc"):
        read([patterns[at % 2].format(amount) for at, amount in enumerate(amounts)])


@pytest.mark.parametrize("cells", [["1st", "2nd", "3rd"], ["A1", "B2", "C3"], ["S", "M", "2XL"]])
def test_short_codes_stay_categories(cells):
    assert read(cells * 10).X.shape == (30, 3)
