"""Data files of either format."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from scipy import sparse

from .data import Dataset
from .features import Schema
from .formats import mulan, text
from .formats.files import FilePath, naming, reading
from .formats.text import TextRows
from .labels import Labels
from .model import Model


def read_dataset(
    path: FilePath,
    *,
    labels: FilePath | Sequence[str] | int | None = None,
    like: Dataset | Model | None = None,
    ignore: Sequence[str] = (),
) -> Dataset:
    """Read LibSVM text or ARFF, plain or as .gz, .bz2 or .xz; "-" is standard input.

    labels: which ARFF attributes are labels: Mulan's XML file, their names, or a count (n for
        the first n, -n for the last n). By default an XML file beside the data, then MEKA's
        `-C n`, then a single class attribute.
    like: the training data or its model, whose columns, index base and label order a test file
        must take. Labels that it lacks get columns after its own.
    ignore: ARFF attributes to leave out.
    """
    contents = read_file(path, labels, like, ignore)
    if isinstance(contents, TextRows):
        with naming(path):
            contents = text.to_dataset(contents, *_template(like))
    if sparse.issparse(contents.X):  # upstream's svmutil refuses csr_array
        return replace(contents, X=sparse.csr_matrix(contents.X))
    return contents


def read_file(
    path: FilePath, labels: Any, like: Dataset | Model | None, ignore: Sequence[str]
) -> Dataset | TextRows:
    """LibSVM text is left as written, since it may hold regression targets."""
    schema, known = _template(like)
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    with reading(path) as lines:
        opening = []
        for number, line in lines:
            opening.append((number, line))
            if line.strip():
                break
        else:
            raise ValueError("the file has no rows")
        lines = chain(opening, lines)
        if opening[-1][1].lstrip().startswith(("@", "%")):
            return mulan.read(lines, path, labels, ignore, schema, known)
        if labels is not None or ignore:
            raise ValueError("this is LibSVM text, and `labels` and `ignore` apply to ARFF only")
        return text.parse(lines)


def _template(like: Dataset | Model | None) -> tuple[Schema | None, Labels]:
    if isinstance(like, Model):
        return like._classifier.schema, like.labels
    if isinstance(like, Dataset):
        return replace(like._schema, width=like.X.shape[1]), tuple(like.labels)
    if like is not None:
        raise ValueError(f"like must be a Dataset or a Model, got {type(like).__name__}")
    return None, ()
