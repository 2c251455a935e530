"""Reading data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scipy import sparse

from .._data import Dataset, origin_of
from .._io import FilePath, Request, as_dataset, read_file
from .model import Model, classifier_of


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
    request = request_for(like, labels=labels, ignore=ignore)
    data = as_dataset(read_file(path, request), path, request)
    if sparse.issparse(data.X):  # upstream's svmutil refuses csr_array
        return replace(data, X=sparse.csr_matrix(data.X))
    return data


def request_for(like: Dataset | Model | None, ignore: Sequence[str], **options: Any) -> Request:
    request = Request(ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore), **options)
    if like is None:
        return request
    if isinstance(like, Model):
        schema = classifier_of(like).schema
    elif isinstance(like, Dataset):
        schema = replace(origin_of(like).schema, width=like.X.shape[1])
    else:
        raise ValueError(f"like must be a Dataset or a Model, got {type(like).__name__}")
    return replace(request, schema=schema, known_labels=tuple(like.labels))
