"""Formats what the commands print."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._api.training import Tuning, is_chosen
from .._data.description import aligned_text
from .._tuning.measures import CLASS_MEASURES, LEVEL, checked_measure, score_outcome
from .._tuning.outcomes import Outcome, Truth
from .._utils.arrays import Array, format_numbers
from .._utils.containers import is_real
from .._utils.limits import Label, Labels
from .table_output import inert

_OF_CLASSES = (
    *CLASS_MEASURES,
    "macro_precision",
    "macro_recall",
    "macro_f1",
    "macro_auc",
    "macro_pr_auc",
    "brier",
    "log_loss",
)
_MOST_CONFUSED = 20  # classes, whose matrix still fits a screen


def label_text(label: Label, separators: str = ",") -> str:
    """Write a label on one line.

    A name that could be misread is quoted as in CSV, with backslash escapes.
    """
    name = inert(str(label))
    special = {*name} & {*separators, '"', "\\"} or re.search(r";\s*[-+=@]", name)
    if name and name == name.strip() and name.isprintable() and not special:
        return name
    escaped = (c if c.isprintable() and c != "\\" else repr(c)[1:-1] for c in name)
    return '"' + "".join(escaped).replace('"', '""') + '"'


def prediction_lines(
    labels: Labels, predicted: Sequence[Sequence[Label]], probabilities: Array | None
) -> list[str]:
    """Write lines as svm-predict does, with commas between a row's labels."""
    texts = {label: label_text(label, "," if probabilities is None else ", ") for label in labels}
    lines = [",".join(map(texts.__getitem__, row)) for row in predicted]
    if probabilities is None:
        return lines
    numbers = (" ".join(map("{:g}".format, row)) for row in probabilities.tolist())
    return list(map(" ".join, zip(lines, numbers, strict=True)))


def probability_header(labels: Labels) -> str:
    return " ".join(["labels", *(label_text(label, ", ") for label in labels)])


def ranking_lines(
    labels: Labels, predicted: Sequence[Sequence[Label]], order: Array, confidences: Array
) -> list[str]:
    texts = [label_text(label) for label in labels]
    rows = zip(prediction_lines(labels, predicted, None), order.tolist(), confidences, strict=True)
    return [
        f"{chosen}\t{','.join(texts[at] for at in ranked)}\t"
        + ",".join(map("{:g}".format, confidence[ranked].tolist()))
        for chosen, ranked, confidence in rows
    ]


def print_measures(report: dict[str, Any], as_json: bool, of_classes: bool) -> None:
    if as_json:
        print(json.dumps(report, indent=2))
        return
    names = [name for name in report if not name.endswith(("per_label", "_std", "params"))]
    rows = []
    for name in names:
        if name in _OF_CLASSES or not of_classes:
            spread = f"+- {report[name + '_std']:.4f}" if name + "_std" in report else ""
            rows.append([name, f"{report[name]:.4f}", spread])
    _print_table(rows)
    if per_label := report.get("per_label"):
        print()
        rows = [[label_text(label), *map(_cell, row.values())] for label, row in per_label.items()]
        _print_table([["label", *next(iter(per_label.values()))], *rows])


def print_comparison(report: dict[str, dict[str, Any]], metric: str) -> None:
    first, is_loss = next(iter(report)), checked_measure(metric).is_loss
    rows = [["model", metric, "95% interval", "difference", "p", "verdict"]]
    for name, row in report.items():
        cells = [name, f"{row['score']:.4f}", "{:.4f} to {:.4f}".format(*row["interval"])]
        if name == first:
            rows.append([*cells, "", "", ""])
            continue
        verdict = f"the difference from {first} may be luck"
        if row["p"] < LEVEL:
            is_better = (row["difference"] < 0) == is_loss
            verdict = f"{'better' if is_better else 'worse'} than {first}, beyond luck"
        rows.append([*cells, f"{row['difference']:+.4f}", f"{row['p']:.2g}", verdict])
    _print_table(rows)


def print_confusion(truth: Truth, chosen: Array, labels: Labels) -> None:
    if len(labels) <= _MOST_CONFUSED:
        counts, names = (truth.Y.T * truth.row_weights) @ chosen, list(map(label_text, labels))
        rows = [[name, *map("{:g}".format, row)] for name, row in zip(names, counts, strict=True)]
        print()
        _print_table([["true \\ predicted", *names[: chosen.shape[1]]], *rows])


def print_baseline(truth: Truth, labels: Labels, metric: str) -> None:
    commonest = int(truth.count(truth.Y, 0).argmax())
    always = np.broadcast_to(np.arange(len(labels)) == commonest, truth.Y.shape)
    outcome = Outcome(truth, always, lambda: always * 1.0, may_tie=True)
    scores = (
        f"{name} {score_outcome(outcome, name):.4f}" for name in dict.fromkeys([metric, "accuracy"])
    )
    print(f"always answering the majority, {label_text(labels[commonest])}: {', '.join(scores)}")


def print_search(result: Tuning) -> None:
    """Print a line for each trial, and the chosen score."""
    lines = [[*varied_in(result.table[0]), "gamma", "C", "score"]]
    for row in result.table:
        numbers = (f"{row[name]:g}" if is_real(row[name]) else row[name] for name in ("gamma", "C"))
        score = f"{row['score']:.4f}{'*' if is_chosen(row, result) else ''}"
        lines.append([*varied_in(row).values(), *(each or "" for each in numbers), score])
    _print_table(lines)
    print(f"\ncross-validated {result.metric} of the chosen model: {result.score:.4f}")


def print_tuning_json(result: Tuning, command: str, nested: dict[str, Any] | None) -> None:
    report = {name: getattr(result, name) for name in ("params", "metric", "score", "table")}
    report["command"] = command
    if nested:
        report["nested"] = nested
    print(json.dumps(report, indent=2))


def varied_in(row: dict[str, Any]) -> dict[str, str]:
    """List the options beside C and gamma that tell the tries of a search apart, as words."""
    names = "strategy", "scale", "kernel", "nu", "degree", "class_weight"
    words = {name: str(row[name] or "none") for name in names if name in row}
    if "column_weights" in row:
        words["column_weights"] = "learned" if row["column_weights"] else "none"
    return words


def print_tree(ratios: dict[Label, float]) -> None:
    rows = [[label_text(label), _cell(ratio)] for label, ratio in ratios.items()]
    _print_table([["tree order", "scatter ratio"], *rows])


def option_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    return ",".join(format_numbers(value if isinstance(value, list) else [value]))


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.4f}" if isinstance(value, float) else str(value)


def _print_table(rows: list[list[str]]) -> None:
    print(aligned_text(rows))
