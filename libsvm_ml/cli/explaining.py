"""Runs the commands that ask why: `explain` and `suspects`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from .._api.model import Model, classifier_of, encoding_of, explainer_of, range_path, row_batches
from .._api.reading import read_file
from .._api.suspects import suspects_in
from .._data.batches import part_of
from .._data.dataset import origin_of
from .._data.description import aligned_text, shown
from .._data.encoding.table import Table
from .._data.inputs import features_for
from .._data.readers.libsvm_text import TextRows
from .._utils.arrays import Array
from .._utils.checks import check_integer
from .._utils.progress import Progress
from .inputs import check_output, model_asked, request
from .table_output import (
    SUFFIXES,
    batch_of,
    check_fits_a_workbook,
    copied_cells,
    is_table_path,
    is_workbook,
    write_table,
)
from .training import cluster, search_asked

_STRONGEST = 5  # columns of a label, and words of each text column
_ROWS_SHOWN, _SUSPECTS_SHOWN, _REASONS_SHOWN = 3, 20, 3
_REASON = "row", "label", "margin", "column", "word", "effect"
_SUSPECT = "row", "label", "given", "suggested", "margin"


def run_explain(arguments: Namespace) -> None:
    others = arguments.model, range_path(arguments.model)
    _check_table(arguments, *others)
    if arguments.plot:
        from .plot import check_format, draw_explanation

        check_format(arguments.plot)
        check_output(arguments.plot, arguments, *others, *filter(None, [arguments.output]))
    model = model_asked(arguments)
    explainer_of(model)  # fails before any work
    data, encoding = read_file(arguments.data, request(arguments, model)), encoding_of(model)
    X = features_for(data.features(encoding)[0] if isinstance(data, TextRows) else data, encoding)
    count, ids = X.shape[0], origin_of(data).ignored | origin_of(data).kept
    if not count:
        raise ValueError(f"{arguments.data}: it has no rows to explain")
    rows = np.arange(count)[: None if arguments.output else _ROWS_SHOWN]
    if arguments.row is not None:
        rows = np.array([check_integer("--row", arguments.row, 0, count - 1)])
    if arguments.output and is_workbook(arguments.output):
        check_fits_a_workbook(len(rows))
    with closing(Progress("explaining", False if arguments.quiet else None)) as progress:
        reasons = list(_reasons(model, X, rows, progress))
    if arguments.plot:
        drawn = [each for each in reasons if each["row"] == rows[0] and each["label"] is not None]
        draw_explanation(drawn, _row_name(rows[0], ids), arguments.plot)
    if arguments.output:
        of_lines = np.array([each["row"] for each in reasons], dtype=int)
        return _write(arguments.output, copied_cells(origin_of(data), of_lines), _REASON, reasons)
    for row in rows.tolist():
        _print_reasons(_row_name(row, ids), [each for each in reasons if each["row"] == row])
    if len(rows) < count and arguments.row is None and not arguments.quiet:
        print(f"These are {len(rows)} of {count:,} rows; give --row N, or an OUTPUT for all.")


def _reasons(model: Model, X: Any, rows: Array, progress: Progress) -> Iterator[dict[str, Any]]:
    """Yield the lines of the table. A row without a predicted label has one, which is empty."""
    classifier = classifier_of(model)
    strategy, counts = classifier.strategy, classifier.counts()
    readings = partial(strategy.choice, counts=counts), partial(strategy.margins, counts=counts)
    progress.expect(len(rows))
    numbers = iter(rows.tolist())
    chosen_rows = slice(rows[0], rows[-1] + 1)
    X = part_of(X, chosen_rows) if isinstance(X, Table) else X[chosen_rows]
    for batch in row_batches(model, X):
        features = encoding_of(model).apply(batch)
        for at, (chosen, margins) in enumerate(
            zip(*classifier.decode(features, *readings), strict=True)
        ):
            row = next(numbers)
            labels = sorted(np.flatnonzero(chosen).tolist(), key=lambda label: -margins[label])
            if not labels:
                yield dict.fromkeys(_REASON) | {"row": row}
            for label, strongest in zip(
                labels, _strongest(model, batch, features, at, labels), strict=True
            ):
                head = row, model.labels[label], float(margins[label])
                for reason in strongest or [(None, None, None)]:
                    yield dict(zip(_REASON, (*head, *reason), strict=True))
            progress.advance(1)


def _strongest(
    model: Model, batch: Any, features: Any, at: int, labels: list[int]
) -> list[list[Any]]:
    """List (column, word, effect) for each of one row's labels: columns first, and then words."""
    if not labels:
        return []
    explainer = explainer_of(model)
    found: list[list[Any]] = [
        [(name, None, effect) for name, effect in islice(effects.items(), _STRONGEST)]
        for effects in explainer.column_effects(features[[at]], labels)
    ]
    for name in (each.name for each in encoding_of(model).attributes if each.kind == "text"):
        by_label = explainer.word_effects(part_of(batch, slice(at, at + 1)), name, labels)
        for own, effects in zip(found, by_label, strict=True):
            own += [(name, word, effect) for word, effect in islice(effects.items(), _STRONGEST)]
    return found


def _print_reasons(title: str, reasons: list[dict[str, Any]]) -> None:
    if reasons[0]["label"] is None:
        print(f"{title}: no label")
        return
    print(title)
    for label in dict.fromkeys(each["label"] for each in reasons):
        own = [each for each in reasons if each["label"] == label]
        print(f"  {shown(label)}, margin {own[0]['margin']:.2f}")
        words = [each for each in own if each["word"] is not None]
        columns = [each for each in own if each["word"] is None and each["column"] is not None]
        for kind, alike in (("column", columns), ("word", words)):
            strongest = sorted(alike, key=lambda each: -abs(each["effect"]))[:_REASONS_SHOWN]
            if strongest:
                effects = (f"{shown(each[kind])} {each['effect']:+.2f}" for each in strongest)
                print(f"    {kind}s:", ", ".join(effects))


def run_suspects(arguments: Namespace) -> None:
    _check_table(arguments)
    folds, arguments.folds = arguments.folds, None  # the search has its own
    problem, options, goal, origin = search_asked(arguments)
    with cluster(arguments.scheduler):
        suspects = suspects_in(problem, options, goal, folds)
    ids = copied_cells(origin, np.array([suspect["row"] for suspect in suspects], dtype=int))
    if origin.file_rows is not None:
        suspects = [each | {"row": int(origin.file_rows[each["row"]])} for each in suspects]
    if arguments.output:
        _write(arguments.output, ids, _SUSPECT, suspects)
    elif suspects:
        _print_suspects(suspects[:_SUSPECTS_SHOWN], ids)
    if not arguments.quiet:
        count = f"{len(suspects):,} suspect(s) in {len(problem):,} rows"
        is_cut = not arguments.output and len(suspects) > _SUSPECTS_SHOWN
        print(f"{count}; name an OUTPUT for all" if is_cut else count)


def _print_suspects(suspects: list[dict[str, Any]], ids: dict[str, Array]) -> None:
    lines = [[*map(shown, ids), *_SUSPECT]]
    for at, suspect in enumerate(suspects):
        cells = [column[at] for column in ids.values()] + [suspect[name] for name in _SUSPECT[:-1]]
        lines.append([*(shown(cell)[:30] for cell in cells), f"{suspect['margin']:.2f}"])
    print(aligned_text(lines))


def _row_name(row: int, ids: dict[str, Array]) -> str:
    named = (f", {shown(name)} {shown(cells[row]):.30}" for name, cells in islice(ids.items(), 1))
    return f"row {row}{''.join(named)}"


def _check_table(arguments: Namespace, *others: Any) -> None:
    if arguments.output is not None:
        if not is_table_path(arguments.output):
            raise ValueError(f"{arguments.output}: end it in {SUFFIXES}")
        check_output(arguments.output, arguments, *others)


def _write(path: str, ids: dict[str, Array], names: Any, lines: list[dict[str, Any]]) -> None:
    write_table(path, [batch_of(ids, {name: [line[name] for line in lines] for name in names})])
