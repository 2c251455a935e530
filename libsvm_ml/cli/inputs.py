"""Reads the commands' input, and refuses outputs that would harm it."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._api.model import Model, check_range_file, load_model, range_path, with_changes
from .._api.reading import read_file, read_several, request_for
from .._core.model_file.trailer import is_model_file
from .._data.dataset import Dataset
from .._data.readers.label_names import label_file_beside
from .._data.readers.libsvm_text import TextRows
from .._data.request import Request
from .._utils.checks import check_resources
from .._utils.files import FilePath, check_writable, is_same_file, is_standard_output, is_stream
from .._utils.names import COLUMN_KINDS
from .._utils.resources import Resources
from .arguments import label_choice
from .table_output import holds_types


def request(arguments: Namespace, like: Model | None = None) -> Request:
    """Gather the options for reading. The columns of groups and of weights are no features."""
    about_rows = filter(None, (getattr(arguments, name, None) for name in ("groups", "weights")))
    return request_for(
        like,
        labels=label_choice(arguments.labels, arguments.no_header),
        tags=arguments.tags,
        tag_separator=arguments.tag_separator,
        ignore=[*arguments.ignore, *about_rows],
        kinds={kind: getattr(arguments, kind) for kind in COLUMN_KINDS},
        dates=arguments.date,
        decimal=arguments.decimal,
        header=not arguments.no_header,
        encoding=arguments.encoding,
        sheet=arguments.sheet,
        embed=arguments.embed,
        keep=tuple(getattr(arguments, "keep", ())),
        copies_types=holds_types(getattr(arguments, "output", None) or ""),
        blank_is_no=arguments.blank_is_no,
        is_for_describing=arguments.command == "describe",
    )


def training_data(arguments: Namespace, former: Model | None) -> Dataset | TextRows:
    """Read DATA and the files of `--also`, as the model of `--like` read its own."""
    wanted, others = request(arguments, former), getattr(arguments, "also", [])
    layout = wanted.layout
    verbatim = {name: "categorical" for name in layout.verbatim if name not in wanted.ignore}
    wanted = replace(
        wanted,
        like=None,
        former=wanted.like,
        declared=verbatim | dict(wanted.declared),
        encoding=wanted.encoding or layout.encoding,
        sheet=wanted.sheet or layout.sheet,
    )
    if others:
        return read_several([arguments.data, *others], wanted)
    return read_file(arguments.data, wanted)


def label_counts(arguments: Namespace) -> dict[str, Any]:
    given = {"top_k": arguments.top_k, "min_labels": arguments.min_labels}
    return {name: count for name, count in given.items() if count is not None}


def loaded(arguments: Namespace, model: Model) -> Model:
    check_resources(arguments.n_jobs, arguments.memory_mb)
    model = model.shift_threshold(getattr(arguments, "shift_threshold", None) or 0)
    return with_changes(model, resources=Resources(arguments.n_jobs, arguments.memory_mb))


def model_asked(arguments: Namespace) -> Model:
    return loaded(arguments, load_model(arguments.model, strategy=arguments.strategy))


def check_output(path: str, arguments: Namespace, *others: FilePath) -> None:
    """Fail before any work if `path` cannot be written, or is an input or one of the `others`."""
    _check_distinct(path, arguments, others)
    check_writable(path)
    if not is_stream(path) and is_model_file(path):
        raise ValueError(f"{path} is a model, and would be lost; write to another file")


def model_path(arguments: Namespace, may_scale: bool) -> str:
    if arguments.data == "-" and arguments.model is None:
        raise ValueError("with data on standard input, name the MODEL file")
    path: str = arguments.model or f"{Path(arguments.data).name}.model"
    _check_distinct(path, arguments, ())
    check_writable(path)
    holds_something = not is_stream(path) and Path(path).exists() and Path(path).stat().st_size
    if holds_something and not is_model_file(path):
        raise ValueError(
            f"{path} is no model, and would be lost; the second file is the MODEL to write, "
            "and test data goes to evaluate"
        )
    if may_scale:
        _check_distinct(range_path(path), arguments, ())
        check_range_file(path)
        if range_path(path).exists():
            check_writable(range_path(path))
    return path


def reports_beside(*outputs: str | None) -> Any:
    """Send what is printed to standard error if one of the outputs is standard output."""
    is_taken = any(path is not None and is_standard_output(path) for path in outputs)
    return redirect_stdout(sys.stderr) if is_taken else nullcontext()


def _check_distinct(path: FilePath, arguments: Namespace, others: Iterable[FilePath]) -> None:
    labels = label_choice(arguments.labels)
    label_files = labels if isinstance(labels, str) else None, label_file_beside(arguments.data)
    inputs = [arguments.data, *label_files, *others]
    if "like" in arguments:
        inputs += [arguments.like, *arguments.also]
    if any(is_same_file(path, each) for each in inputs if each):
        raise ValueError(f"{path} is also an input, or another output; write to another file")


def targets_and_rows(rows: Dataset | TextRows) -> tuple[Any, Any]:
    if not (isinstance(rows, TextRows) and rows.is_flat):
        raise ValueError("regression and one-class problems need LibSVM text with one target a row")
    return np.ravel(rows.targets), rows.indexed
