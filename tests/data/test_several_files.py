"""Each of several files means what it would mean alone, and they are joined by value."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import dense, label_sets, write

import libsvm_ml as ml

pytestmark = pytest.mark.filterwarnings("ignore:columns")


def table(rng, rows=150):
    def lists(names):
        return [sorted(map(str, rng.choice(names, rng.integers(1, 3), False))) for _ in range(rows)]

    words = [f"word{number}" for number in range(40)]
    return pd.DataFrame(
        {
            "amount": np.where(
                rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).round(2) + 0.0
            ),
            "code": rng.choice([3, 10, 25], rows),
            "shop": rng.choice(["north", "south", "west", "east"], rows),
            "day": pd.Timestamp("2023-01-13") + pd.to_timedelta(rng.integers(15, size=rows), "D"),
            "extras": lists(["wifi", "pool", "gym"]),
            "note": [" ".join(rng.choice(words, 6)) for _ in range(rows)],
            "tags": lists(["bug", "ui", "bill", "slow"]),
            "class": rng.integers(3, size=rows),
        }
    )


def saved_somehow(frame, name, rng):
    """Save in a random format, order of columns and spelling."""
    frame, suffix = (
        frame[rng.permutation(frame.columns)],
        rng.choice(["csv", "xlsx", "parquet", "jsonl"]),
    )
    path = f"{name}.{suffix}"
    if rng.random() < 0.5:
        frame = frame.astype({"code": float, "class": float})
    if suffix in ("csv", "xlsx") or rng.random() < 0.5:
        spell = [";".join, ", ".join, "|".join, json.dumps][rng.integers(4)]
        frame = frame.assign(extras=frame.extras.map(spell), tags=frame.tags.map(spell))
    if suffix in ("csv", "jsonl"):
        form = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"])
        frame = frame.assign(day=frame.day.dt.strftime(str(form)))
    if suffix == "csv":
        marks = [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "na_rep": "?"}][rng.integers(3)]
        frame.to_csv(path, index=False, **marks)
    elif suffix == "xlsx":
        frame.to_excel(path, index=False, na_rep=rng.choice(["", "?"]))
    elif suffix == "parquet":
        frame.to_parquet(path)
    else:
        frame.to_json(path, orient="records", lines=True)
    return path


@pytest.mark.parametrize("seed", range(25))
def test_a_table_that_is_split_at_random_gives_the_data_of_the_whole(seed):
    rng = np.random.default_rng(seed)
    frame, ends = table(rng), [0, *sorted(rng.choice(np.arange(15, 140, 15), 3, False)), 150]
    paths = [saved_somehow(frame[ends[at] : ends[at + 1]], at, rng) for at in range(4)]
    options = {"tags": "tags", "ignore": ["class"]} if seed % 2 else {"ignore": ["tags"]}
    whole, joined = (
        ml.read_dataset(each, categorical=["code"], **options) for each in (frame, paths)
    )
    assert joined.labels == whole.labels
    assert_array_equal(joined.Y, whole.Y)
    assert joined.X.shape == whole.X.shape
    for trained, other in ((whole, joined), (joined, whole)):
        model = ml.train(trained)
        assert_allclose(dense(model.transform(other)), dense(model.transform(trained)), atol=1e-9)
    assert_array_equal(ml.read_dataset(paths, like=whole).Y, whole.Y)


def test_codes_are_joined_by_value_unless_they_are_padded_or_told_apart():
    write("a.csv", "code,class\n1,0\n007,1\nab,1\n")
    write("b.csv", "code,class\n1.0,0.0\n7,1.0\nnew,1.0\n")
    data = ml.read_dataset(["a.csv", "b.csv"], categorical=["code"])
    assert (data.labels, data.X.argmax(axis=1).tolist()) == ((0, 1), [1, 0, 3, 1, 2, 4])


def test_a_short_file_takes_its_kinds_and_its_order_of_dates_from_the_others():
    write("a.csv", "day,size,late\n25/03/2024,S,yes\n26/03/2024,M,no\n27/03/2024,L,no\n")
    write("b.csv", "DAY,Size,late\n01/04/2024,?,yes\n")
    data = ml.read_dataset(["a.csv", "b.csv"], labels="late")
    assert label_sets(data.Y, data.labels) == [{"yes"}, {"no"}, {"no"}, {"yes"}]
    assert "2024-03-25 to 2024-04-01" in data.describe()


@pytest.mark.parametrize("is_sparse", [False, True])
def test_arff_files_with_another_order_and_a_new_value(is_sparse):
    x, hull, new_hull = "@attribute x real\n", "@attribute hull {oak,steel}\n", "{fir,steel,oak}"
    write("a.arff", f"@relation r\n{x}{hull}@attribute class {{p,q}}\n@data\n1,oak,p\n2,steel,q\n")
    rows = "{1 3,2 q}\n{0 oak,1 4}\n" if is_sparse else "fir,3,q\noak,4,r\n"
    write(
        "b.arff",
        f"@relation r\n@attribute hull {new_hull}\n{x}@attribute class {{r,q}}\n@data\n{rows}",
    )
    data = ml.read_dataset(["a.arff", "b.arff"])
    assert label_sets(data.Y, data.labels) == [{"p"}, {"q"}, {"q"}, {"r"}]
    assert dense(data.X).tolist() == [[1, 1, 0, 0], [2, 0, 1, 0], [3, 0, 0, 1], [4, 1, 0, 0]]


@pytest.mark.parametrize("counts_rows", [True, False])
def test_a_number_that_counts_the_rows_of_each_file_is_an_id(counts_rows):
    rng = np.random.default_rng(0)
    for name in "abc":
        record = np.arange(100) if counts_rows else rng.integers(100, size=100)
        frame = pd.DataFrame(
            {"record": record, "x": rng.random(100), "class": np.arange(100) // 50}
        )
        frame.to_csv(f"{name}.csv", index=False)
    assert ml.read_dataset(["a.csv", "b.csv", "c.csv"]).X.shape[1] == (1 if counts_rows else 2)


def test_groups_and_weights_are_joined_too():
    write("a.csv", "x,who,w,class\n1,1,0.5,p\n2,2,1,q\n")
    write("b.csv", "x;who;w;class\n3;1.0;2,5;p\n4;2.0;1;q\n")
    data = ml.read_dataset(["a.csv", "b.csv"], ignore=["who", "w"])
    with pytest.raises(ValueError, match="there are 2"):
        ml.assign_folds(data, 3, groups="who")
    expected = ml.train(data, sample_weight=[0.5, 1, 2.5, 1]).margins(data)
    assert_allclose(ml.train(data, sample_weight="w").margins(data), expected)


@pytest.mark.filterwarnings("ignore:every row that knows")
@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("x,class\n3 lb,p\n", "units"),
        ("z,class\n3,p\n", r"b\.csv.*'x', 'z'"),
        ("1 1:3\n", "LibSVM"),
    ],
)
def test_what_cannot_be_joined_is_refused(other, message):
    with pytest.raises(ValueError, match=message):
        ml.read_dataset(
            [
                write("a.csv", "x,class\n" + "".join(f"{n % 40} kg,p\n" for n in range(0, 240, 3))),
                write("b.csv", other),
            ]
        )
