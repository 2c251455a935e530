"""Parquet, Excel, JSON and fastText files as sheets."""

from __future__ import annotations

import io
import json
import re
from contextlib import suppress
from itertools import chain
from typing import Any

from ..._utils.files import LineError
from ..cells.frames import table_of
from ..cells.sheet import Sheet
from ..cells.spellings import headers_as_asked
from ..request import Request
from .source import FASTTEXT_MARK, DataFile, decoded

_FEW_CELLS, _LEAST_FILLED = 10**6, 0.01  # a larger table of records must be at least so full


def json_sheet(file: DataFile, request: Request) -> Sheet:
    """One record on each line, or one array of them."""
    text, records = decoded(file.text), dict[str, Any]()
    if text.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            records = {f"record {number}": each for number, each in enumerate(json.loads(text), 1)}
    if not (records and all(isinstance(each, dict) for each in records.values())):
        records = {}
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            with suppress(ValueError, RecursionError):
                records[f"line {number}"] = json.loads(line)
            if line.strip() and not isinstance(records.get(f"line {number}"), dict):
                raise LineError(number, "each line must be one JSON object, or the file one array")
    rows = records.values()
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    if len(keys) * len(rows) > max(_FEW_CELLS, sum(map(len, rows)) / _LEAST_FILLED):
        raise ValueError(
            f"its {len(rows):,} records have {len(keys):,} keys among them, and share few; "
            "each key is a column, so put such names in a list under one key"
        )
    names = headers_as_asked(keys, request.asked)
    table = table_of(
        {n: [row.get(key) for row in rows] for n, key in zip(names, keys, strict=True)}
    )
    return Sheet(table, locate=lambda row: list(records)[row])


def fasttext_sheet(file: DataFile, request: Request) -> Sheet:
    """The columns `text` and `__label__`. A blank line is a row only where it is predicted."""
    text = decoded(file.text).rstrip()
    if request.is_literal:  # such a model took any line end, and any white space
        text = "\n".join(" ".join(line.split()) for line in io.StringIO(text, newline=None))
    elif end := request.tag_separator or (request.like and request.like.tag_separator.strip(";")):
        text = re.sub(rf"(?a)({FASTTEXT_MARK}\S*?){re.escape(end)}", r"\1 ", text)
    lines = [re.findall(r"(?a)\S+", line) for line in text.split("\n")]
    rows, tags = [], []
    for words in lines if request.like else filter(None, lines):
        rows.append(" ".join(word for word in words if not word.startswith(FASTTEXT_MARK)))
        own = [word.removeprefix(FASTTEXT_MARK) for word in words if word.startswith(FASTTEXT_MARK)]
        tags.append(own if words else None)
    return Sheet(table_of({"text": rows} | ({FASTTEXT_MARK: tags} if any(tags) else {})))
