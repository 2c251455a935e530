"""Parquet files and folders as sheets."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa

from ..cells.frames import frame_table
from ..cells.sheet import Sheet
from ..request import Request
from .source import DataFile


def parquet_sheet(file: DataFile, request: Request) -> Sheet:
    from pyarrow import parquet

    if Path(file.source).is_dir():
        table = parquet.read_table(file.source)
    else:
        table = parquet.ParquetFile(pa.BufferReader(file.contents)).read()
    return Sheet(frame_table(table, request.asked))
