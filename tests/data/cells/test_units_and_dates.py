"""A cell that could mean two things is refused, and its ordinary neighbours are read."""

import calendar
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from support import write

import libsvm_ml as ml


def table(cells, name="t.csv", separator=","):
    frame = pd.DataFrame({"x": cells, "class": [f"c{at % 2}" for at in range(len(cells))]})
    frame.to_csv(name, index=False, sep=separator)
    return name


def numbers(cells, like=None, **options):
    return ml.read_dataset(table(cells), like=like, **options).X[:, 0].tolist()


def trained(cells, separator=","):
    model = ml.train(ml.read_dataset(table(cells, "train.csv", separator)), scale=None)
    model.save("m")
    return ml.load_model("m")


@pytest.mark.parametrize(
    "cells",
    [
        ["924", "1.3K", "35K", "17"],
        ["924", "$1.3K", "$35K", "17"],
        ["31", "45", "3 months", "22"],
        ["357 BC", "404", "12", "1066"],
        ["2", "2A", "3", "4"],
        ["50%", "85", "12%", "7"],
        [f"{at}K" if at % 2 else str(at + 100) for at in range(80)],
    ],
)
def test_a_unit_on_only_some_cells_is_refused(cells):
    with pytest.raises(ValueError, match=r"with a unit.*--categorical"):
        numbers(cells)


def test_a_few_codes_with_digits_are_categories():
    data = ml.read_dataset(table(["2A", "2B", "3A", "1"] * 3))
    assert data.X.shape[1] == 4


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["50%", "0", "12%"], [0.5, 0, 0.12]),
        (["$50", "12", "$7"], [50, 12, 7]),
        (["3 kg", "0", "4.5 kg"], [3, 0, 4.5]),
        (["35K", "12K"], [35, 12]),
    ],
)
def test_a_bare_zero_and_a_currency_are_no_mix(cells, expected):
    assert numbers(cells) == expected


@pytest.mark.parametrize(
    ("training", "later"),
    [
        (["1.5", "7.5"], ["35K"]),
        (["1.5", "7.5"], ["$35K"]),
        (["1.5", "7.5"], ["35%"]),
        (["1.5", "7.5"], ["$3", "€4"]),
        (["47%", "12%"], ["85"]),
        (["47%", "12%"], ["85%", "0.5"]),
        (["35K", "12K"], ["35000"]),
        (["3 kg", "4 kg"], ["5 kg", "500"]),
    ],
)
def test_a_model_refuses_other_units(training, later):
    with pytest.raises(ValueError, match="unit"):
        numbers(later, like=trained(training))


@pytest.mark.parametrize(
    ("training", "later", "expected"),
    [
        (["1.5", "7.5"], ["$3", "4"], [3, 4]),
        (["47%", "12%"], ["85%", "0"], [0.85, 0]),
        (["47%", "12%"], ["0.85"], [0.85]),
        (["3 kg", "4 kg"], ["5"], [5]),
    ],
)
def test_a_model_reads_the_same_unit(training, later, expected):
    assert numbers(later, like=trained(training)) == expected


def test_in_a_declared_column_another_unit_is_a_gap():
    with pytest.warns(UserWarning, match="1 cell"):
        assert numbers(["30", "50", "3 months"], numeric="x") == [30, 50, 40]


def test_the_decimal_mark_of_a_comma_file_says_nothing_of_a_semicolon_file():
    later = table(["1.856", "12"], "later.csv", ";")
    with pytest.raises(ValueError, match="decimals or thousands"):
        ml.read_dataset(later, like=trained(["1.5", "1856.25"]))
    assert ml.read_dataset(later, like=trained(["1.5", "7.25"], ";")).X[0, 0] == 1.856
    assert numbers(["1.856", "12"], like=trained(["1.5", "1856.25"]))[0] == 1.856


def moments(cells, like=None, **options):
    """Give the times as they were read, in UTC."""
    data = ml.read_dataset(table(cells), like=like, **options)
    seconds = data._origin.table.cells[:, 0]
    return [str(each) for each in seconds.astype("datetime64[s]").astype("datetime64[m]")]


@pytest.mark.parametrize(
    "form",
    [
        "%H:%M %d/%m/%Y",
        "%H:%M %m/%d/%Y",
        "%H:%M:%S %d.%m.%y",
        "%a. %d/%m/%Y %H:%M",
        "%A, %d-%m-%Y at %H:%M",
        "%d %m %Y %I:%M %p",
        "%I:%M %p %d/%m/%Y",
        "%d/%m/%Y %H:%M",
        "%d/%m/%Y:%H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%H:%M %Y-%m-%d",
        "%d %b %Y %H:%M",
    ],
)
def test_a_column_has_one_order_wherever_the_date_stands(form):
    times = [datetime(2016, 3, 1, 17, 3), datetime(2016, 12, 17, 16, 52), datetime(2016, 2, 29, 1)]
    times += [datetime(2016, 1, 2, 9, 5)]
    cells = [each.strftime(form) for each in times]
    if "%y" in form:  # else 17.12.16 could start with its year
        times.append(datetime(1999, 5, 6, 7, 8))
        cells.append(times[-1].strftime(form))
    assert moments(cells) == [each.isoformat()[:16] for each in times]


def test_an_open_order_after_a_time_is_refused():
    with pytest.raises(ValueError, match="could be swapped"):
        moments(["17:03 01/03/2016", "16:52 02/04/2016"])


def birthdays(years):
    return [f"3/{14 + at % 10}/{year % 100:02}" for at, year in enumerate(years)]


@pytest.mark.parametrize(
    "years",
    [
        range(1935, 1966),
        range(1925, 1966),
        range(1970, 2000),
        [1945, 1999],
        range(1950, 2015),
        range(2024, 2032),
    ],
)
def test_two_digits_mean_the_past_or_what_runs_on_from_it(years):
    assert [int(each[:4]) for each in moments(birthdays(years))] == list(years)


@pytest.mark.parametrize(
    ("years", "later"), [(range(1970, 2000), [1965, 1940, 2010]), (range(2015, 2025), [2045, 1999])]
)
def test_a_model_takes_the_century_nearest_to_its_dates(years, later):
    read = moments(birthdays(later), like=trained(birthdays(years)))
    assert [int(each[:4]) for each in read] == later


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-05 EST", "2024-03-05T05:00"),
        ("2024-03-05 CET", "2024-03-04T23:00"),
        ("2024-03-05+01:00", "2024-03-04T23:00"),
        ("5 Mar 2024 JST", "2024-03-04T15:00"),
        ("Tue, 5 Mar 2024 10:00:00 -0500 (EST)", "2024-03-05T15:00"),
        ("2024-03-05 10:00:00 -0500 EST", "2024-03-05T15:00"),
        ("Tue Mar 05 2024 10:00:00 GMT+0100 (Central European Standard Time)", "2024-03-05T09:00"),
        ("5 Mar 2024 10 AM EST", "2024-03-05T15:00"),
        ("05-Mar-2024", "2024-03-05T00:00"),
    ],
)
def test_zones(cell, expected):
    assert moments([cell, cell]) == [expected] * 2


def test_a_day_with_a_zone_is_a_time_with_a_zone():
    model = trained([f"2024-03-{day:02} EST" for day in range(1, calendar.mdays[3])])
    assert moments(["2024-03-05T07:00Z"], like=model) == ["2024-03-05T07:00"]


def test_a_format_with_two_zones_is_refused():
    with pytest.raises(ValueError, match="%z and %Z"):
        moments(["10:00 -0500 EST"], dates={"x": "%H:%M %z %Z"})


def sorted_noise(ids, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: ids, "x": rng.normal(size=len(ids))})
    return frame.assign(**{"class": np.arange(len(ids)) // 100 % 2})


@pytest.mark.parametrize(
    ("name", "ids", "is_id"),
    [
        ("id", np.tile(np.arange(200), 2), True),
        ("ticket_no", np.tile(np.arange(200), 2), True),
        ("x0", 5000 - 3 * np.arange(400), True),
        ("week_no", np.arange(400) % 52, False),
        ("shop_id", np.arange(400) % 12, False),
        ("day", np.arange(400) % 365, False),
    ],
)
@pytest.mark.filterwarnings("ignore:columns")
def test_ids_that_fall_or_start_again(name, ids, is_id):
    assert ml.read_dataset(sorted_noise(ids, name)).X.shape[1] == (1 if is_id else 2)


def test_the_indexes_of_joined_files_are_ids():
    for name in "ab":
        sorted_noise(np.zeros(200), "zero").drop(columns="zero").to_csv(f"{name}.csv")
    with pytest.warns(UserWarning, match="set aside as ids"):
        assert ml.read_dataset(["a.csv", "b.csv"]).X.shape[1] == 1


def test_a_header_alone_is_refused_for_training():
    with pytest.raises(ValueError, match="no rows"):
        ml.read_dataset(write("t.csv", "x,class\n"))
