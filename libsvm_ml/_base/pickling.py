"""Objects pickle as versioned plain data, so that no pickle names a private module."""

from __future__ import annotations

from typing import Any

import libsvm_ml

PICKLE_VERSION = 1


def reduced(kind: str, **state: Any) -> tuple[Any, ...]:
    """For `__reduce__`. `state` holds only Python's, NumPy's and SciPy's types, and our own
    objects that pickle in this way."""
    return libsvm_ml._restore, (kind, PICKLE_VERSION, state)


def check_pickle_version(version: int) -> None:
    if version > PICKLE_VERSION:
        raise ValueError(
            f"this pickle has version {version}, newer than the {PICKLE_VERSION} that this "
            "release reads; upgrade libsvm-ml"
        )
