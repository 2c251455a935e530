"""Sets the limits of labels, indices, values and lines."""

from __future__ import annotations

from typing import TypeAlias

Label: TypeAlias = int | str
Labels: TypeAlias = tuple[Label, ...]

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
