"""What ARFF files and tables share: which columns are labels, and the `Dataset` that results."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._base import Array
from .._data import Dataset, Labels, Origin, Schema, rearranged, share_names, warn_of_unknown
from .files import source_name
from .label_file import read_label_file
from .request import Request

HOW_TO_NAME_LABELS = "give labels= (--labels): Mulan's XML file, the names, or a count"


def named_labels(given: Any, names: Sequence[str]) -> list[str]:
    """Those among `names` that the option `labels` means."""
    if isinstance(given, Integral) and not isinstance(given, bool):
        if not 0 < abs(count := int(given)) <= len(names):
            raise ValueError(f"{given} is no label count for {len(names)} attributes")
        return list(names[:count] if count > 0 else names[count:])
    if isinstance(given, str | os.PathLike):
        given = [given] if given in names else read_label_file(given)
    if not isinstance(given, Iterable) or not (chosen := set(map(str, given))):
        raise ValueError(HOW_TO_NAME_LABELS)
    for name in sorted(chosen.difference(names)):
        raise ValueError(f"label {name!r} is not an attribute or column of this file")
    return [name for name in names if name in chosen]


def assembled(
    origin: Origin, Y: Array | None, labels: Labels, request: Request, source: Any
) -> Dataset:
    """`origin` has the features' cells, and a schema that says only where the labels were."""
    table, like, known, name = (
        origin.table,
        request.schema,
        request.known_labels,
        source_name(source),
    )
    assert table is not None
    if Y is not None and np.ma.getmaskarray(Y).all():
        Y = None
    if known and (not labels or type(labels[0]) is type(known[0])):
        Y, labels = (None, known) if Y is None else rearranged(Y, labels, known)
    if (
        like
        and like.attributes
        and (not table.attributes or share_names(like, Schema(None, attributes=table.attributes)))
    ):
        attributes = like.attributes
    else:
        attributes = table.fitted()
    X = table.encode_aloud(attributes, (), name)
    if like and like.width not in (None, X.shape[1]):
        raise ValueError(f"it has {X.shape[1]} features, but the training data has {like.width}")
    if Y is not None:
        warn_of_unknown(Y, name)
    schema = replace(
        origin.schema, width=X.shape[1], base=like.base if like else 1, attributes=attributes
    )
    return Dataset(X, Y, labels, replace(origin, schema=schema))
