"""Runs the commands that write a line for each row: `predict` and `transform`."""

from __future__ import annotations

import io
import itertools
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._api.model import (
    Model,
    classifier_of,
    encoding_of,
    feature_batches,
    load_any,
    range_path,
)
from .._api.reading import read_batches, read_file, rows_in
from .._core.classifier import Classifier
from .._core.options import LabelCounts
from .._data.batches import batch_bytes
from .._data.dataset import Dataset, origin_of
from .._data.labels import label_lists
from .._data.readers.libsvm_text import TextRows
from .._data.request import Request
from .._dropin.conventions import accuracy_line, predict_upstream
from .._dropin.objects import TrainedModel
from .._utils.arrays import Array, dense, format_numbers, to_indexed
from .._utils.files import replacing, table_suffix
from .._utils.limits import Label
from .._utils.progress import Progress
from .._utils.vector_text import format_vectors
from .inputs import (
    check_output,
    label_counts,
    loaded,
    model_asked,
    reports_beside,
    request,
    targets_and_rows,
)
from .output import (
    label_text,
    prediction_lines,
    probability_header,
    ranking_lines,
)
from .table_output import (
    Batch,
    batch_of,
    check_fits_a_workbook,
    holds_lists,
    is_table_path,
    is_workbook,
    write_table,
)

_MEMORY_PER_FILE_BYTE = 64  # by the time that a batch's answers have become text
_DIGITS = 10  # of a value; the last few depend on a row's place in its batch


def run_predict(arguments: Namespace) -> None:
    _check_output(arguments)
    LabelCounts(**label_counts(arguments))  # fails before any work
    if arguments.decision_values and (arguments.probability or arguments.ranking):
        raise ValueError(
            "--decision-values takes the place of -b 1 and --ranking; give one of them"
        )
    if arguments.probability and arguments.decoder == "dag":
        raise ValueError("with -b 1 the probabilities choose the label, so drop --decoder dag")
    is_table = is_table_path(arguments.output) and not (arguments.as_stock or arguments.ranking)
    if arguments.keep and not is_table:
        raise ValueError("--keep copies a column into a table, so end OUTPUT in .csv or the like")
    blocks, model = load_any(arguments.model, arguments.strategy)
    if model is None:
        _predict_upstream(arguments, TrainedModel(None, blocks))
        return
    model = loaded(arguments, model)
    size = max(1, batch_bytes(classifier_of(model).resources) // _MEMORY_PER_FILE_BYTE)
    wanted = replace(request(arguments, model), batch_bytes=size)
    if is_workbook(arguments.output):
        check_fits_a_workbook(rows_in(arguments.data, wanted) or 0)
    score = _Score()
    answers = _answers(arguments, model, wanted, score)
    with _each_warning_once():
        if is_table:
            write_table(arguments.output, (_table(arguments, model, each) for each in answers))
        else:
            _write_lines(arguments.output, _lines(arguments, model, answers))
    if not arguments.quiet:
        _report(arguments.output, score.report(classifier_of(model), arguments))


class _Answers(NamedTuple):
    """Holds what is predicted for one batch of rows."""

    features: Any
    predicted: list[list[Label]]
    probabilities: Array | None
    margins: Array | None
    copied: dict[str, Array]  # the cells of the input that go into a table


@dataclass
class _Score:
    """Counts right answers over the batches, as long as every row's labels are known."""

    rows: int = 0
    right_rows: int = 0
    right_labels: int = 0
    true_and_predicted_labels: int = 0
    is_known: bool = True
    is_of_a_table: bool = False

    def add(self, truth: Sequence[Any] | None, predicted: list[list[Label]]) -> None:
        if truth is None:
            self.is_known = False
            return
        for true, answer in zip(map(set, truth), map(set, predicted), strict=True):
            self.rows += 1
            self.right_labels += len(true & answer)
            self.true_and_predicted_labels += len(true) + len(answer)
            if true == answer:
                self.right_rows += 1

    def report(self, classifier: Classifier, arguments: Namespace) -> str:
        lines, has_classes = [], classifier.strategy.single_label
        if classifier.functions.sigmoids is not None and not arguments.probability:
            lines.append("Model supports probability estimates, but disabled in prediction.")
        if self.is_known:
            kind = "classification" if has_classes else "whole label sets"
            lines.append(accuracy_line(self.right_rows, self.rows, kind))
        if self.is_known and self.is_of_a_table and not (has_classes or arguments.as_stock):
            f1 = 2 * self.right_labels / max(1, self.true_and_predicted_labels)
            lines.append(f"Micro-F1 = {f1:.4f}")
        return "".join(line + "\n" for line in lines)


def _answers(
    arguments: Namespace, model: Model, wanted: Request, score: _Score
) -> Iterator[_Answers]:
    classifier = classifier_of(model)
    with closing(Progress("predicting", False if arguments.quiet else None)) as progress:
        if wanted.batch_bytes and Path(arguments.data).is_file():
            progress.expect(Path(arguments.data).stat().st_size / wanted.batch_bytes)
        for contents in read_batches(arguments.data, wanted):
            progress.expect(1)
            score.is_of_a_table = isinstance(contents, Dataset)
            X = (
                contents
                if isinstance(contents, Dataset)
                else contents.features(encoding_of(model))[0]
            )
            truth = None if arguments.quiet or not score.is_known else _truth(contents, model)
            copied, start = origin_of(X).ignored | origin_of(X).kept, 0
            for features in feature_batches(model, X):
                part = slice(start, start + features.shape[0])
                start = part.stop
                predicted, probabilities, margins = _predicted(arguments, classifier, features)
                score.add(None if truth is None else truth[part], predicted)
                cells = {name: column[part] for name, column in copied.items()}
                yield _Answers(features, predicted, probabilities, margins, cells)
                progress.advance(
                    features.shape[0] / (len(X) if isinstance(X, Dataset) else X.shape[0])
                )


def _predicted(
    arguments: Namespace, classifier: Classifier, features: Any
) -> tuple[list[list[Label]], Array | None, Array | None]:
    """Give each row's labels, and the probabilities or margins that come from the same pass."""
    counts, strategy = classifier.counts(**label_counts(arguments)), classifier.strategy
    if arguments.probability:
        chosen, probabilities = classifier.choice_and_probabilities(features, counts)
        return label_lists(chosen, classifier.labels), probabilities, None
    if arguments.decoder == "dag":
        return classifier.predict(features, counts, "dag")[:, None].tolist(), None, None
    chosen, margins = classifier.decode(
        features, partial(strategy.choice, counts=counts), partial(strategy.margins, counts=counts)
    )
    return label_lists(chosen, classifier.labels), None, margins


def _truth(contents: Dataset | TextRows, model: Model) -> Sequence[Any] | None:
    """Give each row's true labels, if all are known and of the model's type."""
    if isinstance(contents, TextRows):
        return contents.targets if isinstance(model.labels[0], int) else None
    if contents.Y is None or np.ma.is_masked(contents.Y):
        return None
    is_alike = type(model.labels[0]) is type(contents.labels[0])
    return label_lists(contents.Y, contents.labels) if is_alike else None


def _table(arguments: Namespace, model: Model, answers: _Answers) -> Batch:
    classifier, names = classifier_of(model), list(map(str, model.labels))
    counts = classifier.counts(**label_counts(arguments))
    if arguments.decision_values:
        if classifier.strategy.has_virtual:
            names.append("(virtual)" if "virtual" in names else "virtual")
        names = list(map(" vs ".join, itertools.combinations(names, 2)))
        values = classifier.pair_values(answers.features)
    elif answers.probabilities is not None:
        values = answers.probabilities
    elif answers.margins is not None:
        values = answers.margins
    else:
        values = classifier.margins(answers.features, counts)
    predicted: list[Any]
    has_one = classifier.strategy.single_label and counts.of_ranking == 1
    if holds_lists(arguments.output) and not has_one:
        predicted = [list(map(str, row)) for row in answers.predicted]
    else:
        separator = encoding_of(model).layout.tag_separator
        text = {
            label: label_text(label, separator) if separator in str(label) else str(label)
            for label in model.labels
        }
        predicted = [separator.join(map(text.__getitem__, row)) for row in answers.predicted]
    columns = zip(names, _rounded(values).T.tolist(), strict=True)
    return batch_of(answers.copied, {"predicted": predicted}, columns)


def _lines(arguments: Namespace, model: Model, batches: Iterable[_Answers]) -> Iterator[str]:
    classifier, labels = classifier_of(model), model.labels
    for number, (features, predicted, probabilities, *_) in enumerate(batches):
        if arguments.ranking:
            yield from ranking_lines(
                labels, predicted, *classifier.ranking(features, probabilities)
            )
        elif arguments.decision_values:
            for row in _rounded(classifier.pair_values(features)).tolist():
                yield " ".join(format_numbers(row))
        else:
            if probabilities is not None and number == 0:
                yield probability_header(labels)
            yield from prediction_lines(labels, predicted, probabilities)


def _rounded(values: Array) -> Array:
    """Round to significant digits, so that the size of the batches leaves no trace."""
    sizes = np.floor(np.log10(np.abs(values).clip(min=1e-200)))
    factors = 10 ** (_DIGITS - 1 - sizes).clip(min=0)
    return np.asarray(np.rint(values * factors) / factors)


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Show only the first of the warnings that each batch gives anew, with its own counts."""
    show, seen = warnings.showwarning, set[str]()

    def show_if_new(message: Any, *arguments: Any, **keywords: Any) -> None:
        gist = re.sub(r"[0-9,]+|known: .*", "", str(message))
        if gist not in seen:
            seen.add(gist)
            show(message, *arguments, **keywords)

    with warnings.catch_warnings():
        warnings.showwarning = show_if_new
        yield


def run_transform(arguments: Namespace) -> None:
    _check_output(arguments)
    model = model_asked(arguments)
    classifier = classifier_of(model)
    contents = read_file(arguments.data, request(arguments, model))
    if isinstance(contents, TextRows):
        X, heads = contents.features(encoding_of(model))[0], contents.targets
    else:
        X, heads = contents, _label_numbers(contents, classifier)
    X = to_indexed(model.transform(X), encoding_of(model).base)
    vectors = format_vectors(X)
    if encoding_of(model).is_kernel:  # LibSVM finds these values by their position
        rows = enumerate(dense(X)[:, 1:].tolist(), 1)
        vectors = [
            " ".join(f"{j}:{v!r}" for j, v in enumerate([serial, *row])) for serial, row in rows
        ]
    lines = zip(map(format_numbers, heads), vectors, strict=True)
    # Without a feature or a label, a row would be a blank line.
    _write_lines(
        arguments.output, (f"{','.join(head)} {vector.strip() or '1:0'}" for head, vector in lines)
    )


def _label_numbers(data: Dataset, classifier: Classifier) -> list[Any]:
    """Number labels as the model file does.

    A label that it lacks gets a later number, and an unknown row 0.
    """
    if data.Y is None:
        return [[0]] * len(data)
    number = dict(zip(classifier.labels, classifier.numbers, strict=False))
    later = itertools.count(max(classifier.numbers) + 1)
    numbers = tuple(
        number.get(label, label if isinstance(label, int) else None) for label in data.labels
    )
    lists = label_lists(
        np.ma.filled(data.Y, False), tuple(next(later) if n is None else n for n in numbers)
    )
    return [row or [0] for row in lists] if classifier.strategy.single_label else lists


def _check_output(arguments: Namespace) -> None:
    is_table = is_table_path(arguments.output) and not arguments.as_stock
    if (
        is_table
        and table_suffix(arguments.output) not in (".csv", ".tsv", ".tab")
        and (arguments.command == "transform" or arguments.ranking)
    ):
        raise ValueError(f"{arguments.output}: this output is lines of text; end the name in .txt")
    if arguments.output != "-":
        check_output(arguments.output, arguments, arguments.model, range_path(arguments.model))


def _write_lines(path: str, lines: Iterable[str]) -> None:
    if path != "-":
        with replacing(path) as stream:
            stream.writelines(line + "\n" for line in lines)
    elif sys.stdout is None:
        raise ValueError("standard output is closed")
    else:
        sys.stdout.writelines(line + "\n" for line in lines)


def _report(path: str, report: str) -> None:
    """Print the report. It comes after the output, since its reader may have left."""
    with redirect_stdout(sys.stderr) if path == "-" else reports_beside(path):
        print(report, end="")


def _predict_upstream(arguments: Namespace, model: TrainedModel) -> None:
    """Predict with a regression or one-class model, which LibSVM does itself."""
    if arguments.shift_threshold:
        raise ValueError("--shift-threshold applies to classification")
    y, rows = targets_and_rows(read_file(arguments.data, request(arguments)))
    options = f"-b {arguments.probability or 0}"
    with redirect_stdout(io.StringIO()) as report:
        labels, _, values = predict_upstream(y, rows, model, options, arguments.n_jobs)
    _write_lines(arguments.output, _upstream_lines(arguments, labels, values))
    if not arguments.quiet:
        _report(arguments.output, report.getvalue())


def _upstream_lines(arguments: Namespace, labels: list[float], values: list[Any]) -> list[str]:
    if arguments.decision_values:
        return [" ".join(format_numbers(row)) for row in values]
    if not (arguments.probability and values[0]):
        return [f"{label:.17g}" for label in labels]
    lines = (f"{label:g} {a:g} {b:g}" for label, (a, b) in zip(labels, values, strict=True))
    return ["label normal outlier", *lines]
