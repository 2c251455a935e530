"""The files of a folder, or of a list, are read as each would be alone."""

from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import libsvm_ml as ml


@pytest.fixture(params=["folder", "list"])
def saved(request):
    def save(*columns):
        Path("t").mkdir()
        for at, column in enumerate(columns):
            parquet.write_table(pa.table({"x": column, "class": ["a", "b"]}), f"t/{at}.parquet")
        return "t" if request.param == "folder" else sorted(Path("t").iterdir())

    return save


def test_the_last_day_of_all_beside_nanoseconds(saved):
    days = [datetime(2020, 1, 2), datetime(9999, 12, 31)]
    source = saved(pa.array(days, pa.timestamp("us")), pa.array(days[:1] * 2, pa.timestamp("ns")))
    assert "2020-01-02 to 9999-12-31" in ml.read_dataset(source).describe()


@pytest.mark.parametrize("saved", ["folder"], indirect=True)
def test_ids_that_no_float_holds_are_refused(saved):
    """A folder has one schema. Each file of a list is read alone, and needs none."""
    with pytest.raises(ValueError, match="'x' is int64 in one file"):
        ml.read_dataset(saved(pa.array([10**17, 10**17 + 1]), pa.array([0.5, 1.5])))


def test_small_whole_numbers_beside_floats(saved):
    data = ml.read_dataset(saved(pa.array([7, 3]), pa.array([0.5, 1.5])))
    assert data.X[:, 0].tolist() == [7, 3, 0.5, 1.5]


def test_a_dictionary_in_only_one_file(saved):
    data = ml.read_dataset(saved(pa.array(["p", "q"]).dictionary_encode(), pa.array(["q", "p"])))
    assert data.X[:, 0].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_folder_with_a_log_of_its_live_files_is_refused(log, kind):
    Path("t", log).parent.mkdir(parents=True)
    Path("t", log).write_text("{}")
    parquet.write_table(pa.table({"x": [1.5, 2.5], "class": ["a", "b"]}), "t/part-0.parquet")
    with pytest.raises(ValueError, match=f"{kind}'s own library"):
        ml.read_dataset("t")
