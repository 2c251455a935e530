"""DuckDB, which parses tables for us."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .._base import Array
from .._data import Column, Sheet, column_of, distinct_names
from .._runtime import Resources
from .files import opened_bytes


@contextmanager
def querying() -> Iterator[Callable[..., dict[str, Array]]]:
    """Gives a function from a query and its parameters to the result's columns."""
    try:
        import duckdb
    except ImportError:
        raise ImportError(
            'CSV and Parquet files need DuckDB: the `tables` extra, as in pip install ".[tables]"'
        ) from None
    settings: Any = {"autoinstall_known_extensions": False, "threads": Resources().threads()}
    try:
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield lambda query, *values: connection.execute(query, values).fetchnumpy()
    except duckdb.Error as error:
        # What follows is advice on options that our users do not have.
        cause = re.split(r"(?i)\s*possible (fix|solution)|\n\n", str(error))[0]
        cause = re.sub(r"(?m)^Original Line.*|^[\w ]* Error: ", "", cause)
        raise ValueError(" ".join(cause.split())[:300]) from None


def parquet_sheet(source: Any, as_text: Collection[str]) -> Sheet:
    with querying() as query, tempfile.TemporaryDirectory() as folder:
        # DuckDB would take the user's own path for a pattern or an address.
        copy = Path(folder, "table.parquet")
        with opened_bytes(source) as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        header = query("DESCRIBE FROM read_parquet(?)", str(copy))
        names, kinds = distinct_names(header["column_name"]), header["column_type"]
        wanted = [_wanted(kind, name in as_text) for name, kind in zip(names, kinds, strict=True)]
        selected = ", ".join(f"#{at}::{kind} AS c{at}" for at, kind in enumerate(wanted, 1))
        cells = query(f"SELECT {selected} FROM read_parquet(?)", str(copy)).values()
    columns: dict[str, Column] = {}
    for name, kind, column in zip(names, wanted, cells, strict=True):
        if not name.startswith("__index_level_"):  # pandas' index
            is_number = kind == "DOUBLE"
            columns[name] = (
                np.ma.filled(column, np.nan) if is_number else column_of(column.tolist())
            )
    return Sheet(columns=columns)


def _wanted(kind: str, as_text: bool) -> str:
    if kind.endswith("]"):
        return "VARCHAR[]"
    is_number = re.fullmatch(r"[A-Z]*INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*|BOOLEAN", kind)
    return "DOUBLE" if is_number and not as_text else "VARCHAR"
