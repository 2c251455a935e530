"""Reads the labels in a sheet's columns: flags, classes or tags. Y is masked where unknown."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ..._utils.limits import Label, Labels, check_label_count
from ..cells.lists import separator_in, tag_rows
from ..cells.sheet import Sheet
from ..cells.spellings import (
    BLANKS,
    GAPS,
    SEPARATORS_OF_TAGS,
    TICKS,
    commonest_spellings,
    listed,
    plain_number,
    spelling_among,
    yes_or_no,
)
from ..labels import (
    as_indicator,
    from_collections,
    looks_like_matrix,
    refuse_measurement,
    warn_of_senseless,
    with_unknown,
)
from ..layout import Layout
from ..request import Request
from .label_names import label_file_beside, named_labels

_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,8})(\.0*|,0)?")


def label_layout(names: Sequence[str], request: Request, source: Any) -> tuple[Layout, list[str]]:
    """Say how a table gives its labels, and name the columns that do so, present or not."""
    given, like, ignored = request.labels, request.pattern, request.ignored(names)
    of_model = request.layout
    if request.tags is not None:
        if given is not None:
            raise ValueError("give either `labels` or `tags`")
        tags = named_labels([request.tags], names)
        return Layout(tags=tags[0], tag_separator=of_model.tag_separator), tags
    model_columns = list(of_model.label_columns(request.known_labels))
    if given is None and like and (model_columns or like.is_named):
        layout = Layout(
            class_attribute=of_model.class_attribute,
            tags=of_model.tags,
            tag_separator=of_model.tag_separator,
        )
        return layout, model_columns
    if given is None:
        given = label_file_beside(source, names)
    if given is not None:
        named = named_labels(given, names)
        left_out = request.ignored(names, named)
        columns = [name for name in named if name not in left_out]
        is_class = columns == [of_model.class_attribute]
        return Layout(class_attribute=columns[0] if is_class else None), columns
    columns = [name for name in names if name.lower() == "class" and name not in ignored][:1]
    if not (columns or like or request.is_for_describing):
        raise ValueError(
            f"it does not say which of its columns ({listed(names)}) are labels; name them with "
            "labels= (--labels), or name a column of tags with tags= (--tags)"
        )
    return Layout(class_attribute=columns[0] if columns else None), columns


def read_labels(
    sheet: Sheet, layout: Layout, columns: list[str], request: Request
) -> tuple[Layout, Array | None, Labels]:
    """Read the labels, and add to the layout what their cells say about their form."""
    present = [name for name in columns if name in sheet.names]
    if not present:
        return layout, None, ()
    name, blank_is_no = present[0], request.blank_is_no or request.layout.blank_is_no
    advice, separators = f"name column {name!r} with tags= or --tags", [*SEPARATORS_OF_TAGS]
    if layout.tags:
        layout, Y, labels = _read_tags(
            sheet, name, replace(layout, blank_is_no=blank_is_no), request
        )
        advice = f"name it with tag_separator= or --tag-separator for {name!r}"
        separators = [*";|,#\n "]
    elif layout.class_attribute or (len(columns) == 1 and holds_classes(sheet, name, request)):
        layout = replace(layout, class_attribute=name)
        Y, labels = class_labels(sheet, name, request)
    else:
        blank_is_no = blank_is_no or (not request.pattern and _are_tick_boxes(sheet, present))
        layout, separators = replace(layout, blank_is_no=blank_is_no), []
        Y, labels = flag_labels(sheet, columns, blank_is_no)
    if not request.like:
        warn_of_senseless(Y, labels, advice, separators)
    return layout, Y, labels


def _read_tags(
    sheet: Sheet, name: str, layout: Layout, request: Request
) -> tuple[Layout, Array, Labels]:
    known, separator = request.known_labels, request.tag_separator or layout.tag_separator
    if not request.tag_separator:
        separator = separator_in(sheet, name, separator, known)
    as_written = request.declared.get(name) == "categorical"
    rows = tag_rows(sheet, name, separator, set(known), as_written)
    if layout.blank_is_no:
        is_asked = sheet.texts(name) == "?"
        rows = [row if asked else row or [] for row, asked in zip(rows, is_asked, strict=True)]
    were_names = request.layout.tags and not request.layout.tags_are_flags
    matrix = None if were_names else flag_rows(rows)
    layout = replace(layout, tag_separator=separator, tags_are_flags=bool(matrix))
    Y, labels = (as_indicator(matrix)[0], ()) if matrix else tag_labels(rows, request)
    return layout, Y, labels or tuple(range(Y.shape[1]))


def holds_classes(sheet: Sheet, name: str, request: Request) -> bool:
    """Tell whether a column holds classes.

    Yes/no does, unless it is named in a list or its blanks mean no.
    """
    if request.known_labels == (name,):
        return False
    if request.joint_kinds and name in request.joint_kinds:
        return request.joint_kinds[name] == "class"
    flags = flags_in(sheet, name)
    if name in request.declared or not np.isin(flags[~np.isnan(flags)], (0, 1)).all():
        return True
    return request.names_one_column(name) and not request.blank_is_no and bool((flags == 0).any())


def _are_tick_boxes(sheet: Sheet, names: Sequence[str]) -> bool:
    """Tell whether these columns have only yes and blanks, and so no other way to say no."""
    flags = np.array([flags_in(sheet, name) for name in names])
    has_only_yes = (flags == 1).any() and not (flags < 1).any()
    return bool(has_only_yes) and any(sheet.blanks(name).any() for name in names)


def flag_labels(sheet: Sheet, names: Sequence[str], blank_is_no: bool) -> tuple[Array, Labels]:
    """Read a 0/1 column for each label. A label whose column the sheet lacks is unknown."""
    check_label_count(len(names))
    Y, present = np.full((len(sheet), len(names)), np.nan, dtype=np.float32), set(sheet.names)
    for at, name in enumerate(names):
        if name in present:
            Y[:, at] = flags_in(sheet, name)
    absent = 0 if (Y == 0).any() else -1
    wrong = (Y != 1) & (Y != absent) & ~np.isnan(Y)
    if wrong.any():
        at = int(wrong.any(axis=0).argmax())
        raise sheet.fault(names[at], wrong[:, at], "is no label, which must be 0 or 1")
    for at, name in enumerate(names):
        if blank_is_no and name in present:
            Y[sheet.blanks(name), at] = absent
    return with_unknown(Y == 1, np.isnan(Y)), tuple(names)


def flags_in(sheet: Sheet, name: str) -> Array:
    """Read a column of yes and no as numbers: NaN for a gap, and infinity for any other word."""
    cells = sheet.distinct(name)
    answers = [yes_or_no(value, takes_letters=True) for value in cells.values]
    # An x is a tick, unless it is one letter among others.
    has_letters = any(
        len(v) == 1 and a is not None for v, a in zip(cells.values, answers, strict=True)
    )
    flags = []
    for value, answer in zip(cells.values, answers, strict=True):
        if value in GAPS:
            flags.append(np.nan)
        elif value.lower() in TICKS and not has_letters:
            flags.append(1.0)
        else:
            number = plain_number(value, ".,") if answer is None else answer
            flags.append(np.inf if number is None else number)
    return cells.by_row(flags)


def class_labels(sheet: Sheet, name: str, request: Request) -> tuple[Array, Labels]:
    """Read a column of classes.

    If the user declared it categorical, each cell names a class as it stands.
    """
    known, is_declared = request.known_labels, request.declared.get(name) == "categorical"
    if sheet.is_nested(name) and not is_declared:
        raise ValueError(f"column {name!r} holds no classes; if it holds lists, name it with tags=")
    cells, gaps = sheet.distinct(name), set(BLANKS if is_declared else GAPS).difference(known)
    counts = {text: count for text, count in cells.counts().items() if text not in gaps}
    advice = f"add --categorical {shlex.quote(name)}"
    numbers = {text: plain_number(text, ".,") for text in counts}
    fractions = [text for text, number in numbers.items() if number and number % 1]
    if fractions and not (is_declared or known or None in numbers.values()):
        raise sheet.fault(
            name, fractions[0], f"is a fractional class; if these are codes, {advice}"
        )
    spelling = {} if is_declared else commonest_spellings(counts, is_training=not known)
    spelling = {text: text if text in known else spelling.get(text, text) for text in counts}
    label_of = _labels_of(spelling.values(), request)
    rows = [[label_of[spelling[v]]] if v in counts else () for v in cells.values]
    Y, labels = from_collections(rows, () if label_of else known)  # unknown cells need columns
    Y = with_unknown(
        Y[cells.codes], cells.by_row((v not in counts for v in cells.values), bool)[:, None]
    )
    if not (is_declared or known):
        refuse_measurement(Y, labels, advice)
    return Y, labels


def tag_labels(rows: list[list[str] | None], request: Request) -> tuple[Array, Labels]:
    label_of = _labels_of((tag for row in rows for tag in row or ()), request)
    Y, labels = from_collections(
        [[label_of[tag] for tag in row or ()] for row in rows],
        () if label_of else request.known_labels,
    )
    return with_unknown(Y, np.array([row is None for row in rows])[:, None]), labels


def flag_rows(rows: list[list[str] | None]) -> list[Any] | None:
    """Give the rows as numbers, if they are those of a label matrix."""
    if len({len(row) for row in rows if row is not None}) != 1:
        return None
    numbers = [None if row is None else list(map(plain_number, row)) for row in rows]
    listed = [row for row in numbers if row is not None]
    return numbers if looks_like_matrix(listed) and None not in chain(*listed) else None


def _labels_of(all_texts: Iterable[str], request: Request) -> dict[str, Label]:
    """Turn cells into labels, as integers if all are, and spelled as the known labels."""
    texts, known = sorted(set(all_texts)), request.known_labels
    if known and isinstance(known[0], str):
        spelled = spelling_among(list(map(str, known)))
        # A leading zero makes it a code, and no number.
        return {text: text if re.match("0[0-9]", text) else spelled(text) for text in texts}
    values: list[Any] = [plain_number(text.removesuffix(",0")) for text in texts]
    are_whole = all(map(_WHOLE.fullmatch, texts)) and len(set(values)) == len(texts)
    if are_whole or (known and all(value is not None and value % 1 == 0 for value in values)):
        return dict(zip(texts, map(int, values), strict=True))
    return dict(zip(texts, texts, strict=True))
