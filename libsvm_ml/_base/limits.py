"""Sizes past which we refuse at once, and the way we warn."""

from __future__ import annotations

import sys
import warnings

MAX_LABELS = 10_000
MAX_TRAINED_PAIRS = 10_000_000
MAX_LINE_LENGTH = 2**28
# LibSVM keeps feature indices and labels in C ints; the virtual label needs one more number.
MAX_INDEX = 2**31 - 1
MAX_LABEL_NUMBER = MAX_INDEX - 1
# Sums of squares of such values are still finite.
MAX_VALUE = 1e100


def check_label_count(count: int) -> None:
    if count > MAX_LABELS:
        raise ValueError(
            f"{count:,} labels exceed the limit of {MAX_LABELS:,}; drop the rare labels, "
            "or use a linear tool such as LIBLINEAR or LibMultiLabel"
        )


def warn(message: str) -> None:
    """Warn in the name of the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("libsvm_ml."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
