"""Describes how a table is laid out. A model remembers this, so later files need no flags."""

from __future__ import annotations

from dataclasses import dataclass

from .._utils.limits import Labels


@dataclass(frozen=True, kw_only=True)
class Layout:
    columns: tuple[str, ...] = ()  # all but the labels, in the order of the training data
    # The columns that are no features.
    class_attribute: str | None = None
    tags: str | None = None
    ignored: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()  # those of the ignored columns that were set aside unasked
    restated: tuple[str, ...] = ()  # and those that only say the labels over again
    weights: str | None = None  # the ignored columns that gave the rows' weights and their groups
    groups: str | None = None
    knows_weights: bool = True  # a model from before format version 6 recorded neither
    # How the cells are written.
    verbatim: tuple[str, ...] = ()  # the columns that the user called categorical
    with_gaps: tuple[str, ...] | None = None  # the features that had gaps, if that was recorded
    encoding: str | None = None  # of the characters, if the user named one
    sheet: str | None = None  # likewise
    tag_separator: str = ";"
    tags_are_flags: bool = False  # each cell of tags is a row of a label matrix
    blank_is_no: bool = False
    keys_may_lack: bool = False  # the training rows were dicts, and some left keys out
    decimal: str | None = None  # the mark, if the training data or the user told it
    has_header: bool = True
    separator: str | None = None  # of the CSV file, if the training data was one

    def decimal_in(self, separator: str | None) -> str | None:
        """Give the mark for a later file, unless new semicolons speak against the point."""
        is_contrary = (separator, self.decimal) == (";", ".")
        return None if is_contrary and separator != self.separator else self.decimal

    def label_columns(self, labels: Labels) -> tuple[str, ...]:
        column = self.tags or self.class_attribute
        if column:
            return (column,)
        return tuple(label for label in labels if isinstance(label, str))
