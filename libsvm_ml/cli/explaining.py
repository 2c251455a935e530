"""The commands that ask why: `explain` and `suspects`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from .._api.model import Model, classifier_of, encoding_of, explainer_of, range_path
from .._api.reading import read_file
from .._api.suspects import suspects_in
from .._data.dataset import origin_of
from .._data.description import aligned_text, shown
from .._data.inputs import features_for
from .._data.readers.libsvm_text import TextRows
from .._utils.arrays import Array
from .._utils.checks import check_integer
from .._utils.progress import Progress
from .inputs import check_output, model_asked, request
from .table_output import is_table_path, write_table
from .training import cluster, goal_asked, search_asked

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
    count, ids = X.shape[0], origin_of(data).ignored
    rows = np.arange(count)[: None if arguments.output else _ROWS_SHOWN]
    if arguments.row is not None:
        rows = np.array([check_integer("--row", arguments.row, 0, count - 1)])
    with closing(Progress("explaining", False if arguments.quiet else None)) as progress:
        reasons = list(_reasons(model, X, rows, progress))
    if arguments.plot:
        drawn = [each for each in reasons if each["row"] == rows[0] and each["label"] is not None]
        draw_explanation(drawn, _row_name(rows[0], ids), arguments.plot)
    if arguments.output:
        of_lines = [each["row"] for each in reasons]
        ids = {name: cells[of_lines] for name, cells in ids.items()}
        return _write(arguments.output, ids, _REASON, reasons)
    for row in rows.tolist():
        _print_reasons(_row_name(row, ids), [each for each in reasons if each["row"] == row])
    if len(rows) < count and arguments.row is None and not arguments.quiet:
        print(f"These are {len(rows)} of {count:,} rows; give --row N, or an OUTPUT for all.")


def _reasons(model: Model, X: Any, rows: Array, progress: Progress) -> Iterator[dict[str, Any]]:
    """A row without a predicted label has one line, which is empty."""
    encoding, classifier, explainer = encoding_of(model), classifier_of(model), explainer_of(model)
    texts = [each.name for each in encoding.attributes if each.kind == "text"]
    features = encoding.apply(X[rows])
    readings = classifier.strategy.choice, classifier.strategy.margins
    counts = classifier.counts()
    chosen, margins = classifier.decode(features, *(partial(f, counts=counts) for f in readings))
    progress.expect(len(rows))
    for at, row in enumerate(rows.tolist()):
        labels = sorted(np.flatnonzero(chosen[at]).tolist(), key=lambda label: -margins[at, label])
        progress.advance(1)
        if not labels:
            yield dict.fromkeys(_REASON) | {"row": row}
            continue
        columns = explainer.column_effects(features[[at]], labels)
        words = {name: explainer.word_effects(X[[row]], name, labels) for name in texts}
        for n, label in enumerate(labels):
            found: list[Any] = [
                (name, None, effect) for name, effect in islice(columns[n].items(), _STRONGEST)
            ]
            for name in texts:
                found += [(name, *each) for each in islice(words[name][n].items(), _STRONGEST)]
            head = row, model.labels[label], float(margins[at, label])
            for reason in found or [(None, None, None)]:
                yield dict(zip(_REASON, (*head, *reason), strict=True))


def _print_reasons(title: str, reasons: list[dict[str, Any]]) -> None:
    print(title + ": no label" * (reasons[0]["label"] is None))
    for label in dict.fromkeys(each["label"] for each in reasons if each["label"] is not None):
        own = [each for each in reasons if each["label"] == label]
        print(f"  {shown(label)}, margin {own[0]['margin']:.2f}")
        for kind in ("column", "word"):
            alike = [
                e for e in own if e[kind] is not None and (kind == "word" or e["word"] is None)
            ]
            alike = sorted(alike, key=lambda each: -abs(each["effect"]))[:_REASONS_SHOWN]
            if alike:
                print(
                    f"    {kind}s:",
                    ", ".join(f"{shown(e[kind])} {e['effect']:+.2f}" for e in alike),
                )


def run_suspects(arguments: Namespace) -> None:
    _check_table(arguments)
    folds, arguments.folds = arguments.folds, None  # the search has its own
    problem, options, goal, origin = search_asked(arguments, goal_asked(arguments))
    with cluster(arguments.scheduler):
        suspects = suspects_in(problem, options, goal, folds)
    rows = [suspect["row"] for suspect in suspects]
    ids = {name: cells[rows] for name, cells in origin.ignored.items()}
    if origin.file_rows is not None:
        suspects = [each | {"row": int(origin.file_rows[each["row"]])} for each in suspects]
    if arguments.output:
        _write(arguments.output, ids, _SUSPECT, suspects)
    elif suspects:
        lines = [
            [
                *(shown(cells[at]) for cells in ids.values()),
                *(shown(each[name]) for name in _SUSPECT[:-1]),
                f"{each['margin']:.2f}",
            ]
            for at, each in enumerate(suspects[:_SUSPECTS_SHOWN])
        ]
        print(
            aligned_text(
                [[*map(shown, ids), *_SUSPECT], *([c[:30] for c in line] for line in lines)]
            )
        )
    if not arguments.quiet:
        rest = "; name an OUTPUT for all" * (
            not arguments.output and len(suspects) > _SUSPECTS_SHOWN
        )
        print(f"{len(suspects):,} suspect(s) in {len(problem):,} rows{rest}")


def _row_name(row: int, ids: dict[str, Array]) -> str:
    named = (f", {shown(name)} {shown(cells[row]):.30}" for name, cells in islice(ids.items(), 1))
    return f"row {row}{''.join(named)}"


def _check_table(arguments: Namespace, *others: Any) -> None:
    if arguments.output is not None:
        if not is_table_path(arguments.output):
            raise ValueError(f"{arguments.output}: end it in .csv, .tsv, .parquet or .jsonl")
        check_output(arguments.output, arguments, *others)


def _write(path: str, ids: dict[str, Array], names: Any, lines: list[dict[str, Any]]) -> None:
    own = [(name, [line[name] for line in lines]) for name in names]
    write_table(path, ids.items(), own)
