"""Runs the commands that write a line for each row: `predict` and `transform`."""

from __future__ import annotations

import io
import itertools
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._api.model import Model, classifier_of, encoding_of, feature_batches, load_any, range_path
from .._api.reading import read_batches, read_file, rows_in
from .._core.classifier import Classifier, Evaluated
from .._core.options import LabelCounts
from .._data.batches import batch_bytes
from .._data.dataset import Dataset, origin_of
from .._data.labels import label_lists
from .._data.readers.libsvm_text import TextRows
from .._data.request import Request
from .._dropin.conventions import accuracy_line, predict_upstream
from .._dropin.objects import TrainedModel
from .._tuning import measures
from .._tuning.outcomes import Outcome, Truth
from .._utils.arrays import Array, dense, format_numbers, to_indexed
from .._utils.files import replacing, table_suffix
from .._utils.findings import added_up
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
from .output import label_text, prediction_lines, probability_header, ranking_lines
from .table_output import (
    Batch,
    batch_of,
    check_fits_a_workbook,
    copied_cells,
    holds_lists,
    is_table_path,
    is_workbook,
    text_column,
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
    is_table = _writes_table(arguments)
    if arguments.keep and not is_table:
        raise ValueError("--keep copies a column into a table, so end OUTPUT in .csv or the like")
    stock, model = load_any(arguments.model, arguments.strategy)
    if model is None:
        _predict_upstream(arguments, TrainedModel(None, stock))
        return
    model = loaded(arguments, model)
    size = max(1, batch_bytes(classifier_of(model).resources) // _MEMORY_PER_FILE_BYTE)
    wanted = replace(request(arguments, model), batch_bytes=size)
    if is_workbook(arguments.output):
        check_fits_a_workbook(rows_in(arguments.data, wanted) or 0)
    score = _Score()
    answers = _answers(arguments, model, wanted, score)
    with added_up():
        if is_table:
            write_table(arguments.output, (_table(arguments, model, each) for each in answers))
        else:
            _write_lines(arguments.output, _lines(arguments, model, answers))
    if not arguments.quiet:
        _report(arguments.output, score.report(classifier_of(model), arguments))


class _Answers(NamedTuple):
    """Holds what is predicted for one batch of rows."""

    predicted: list[list[Label]]
    # The order and the confidences for --ranking, or else the one matrix that the output shows.
    values: list[Array]
    copied: dict[str, Any]  # the cells of the input that go into a table


@dataclass
class _Score:
    """Adds up the measures of the batches, as long as every row's labels are known."""

    rows: int = 0
    right_rows: int = 0
    labels: Any = 0  # as `label_counts` gives them
    is_known: bool = True
    is_of_a_table: bool = False

    def add(self, truth: Array | None, chosen: Array) -> None:
        if truth is None:
            self.is_known = False
            return
        unseen = (0, 0), (0, truth.shape[1] - chosen.shape[1])
        outcome = Outcome(Truth(truth), np.pad(chosen, unseen), None)
        self.rows += len(truth)
        self.right_rows += int(measures.subset_accuracy(outcome).sum())
        self.labels += measures.label_counts(outcome, None)

    def report(self, classifier: Classifier, arguments: Namespace) -> str:
        lines, has_classes = [], classifier.strategy.single_label
        if classifier.functions.sigmoids is not None and not arguments.probability:
            lines.append("Model supports probability estimates, but disabled in prediction.")
        if self.is_known and self.rows:
            kind = "classification" if has_classes else "whole label sets"
            lines.append(accuracy_line(self.right_rows, self.rows, kind))
            if self.is_of_a_table and not (has_classes or arguments.as_stock):
                lines.append(f"Micro-F1 = {measures.rate_from(self.labels, 'f1'):.4f}")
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
            if isinstance(contents, Dataset):
                X, count = contents, len(contents)
            else:
                X, count = contents.features(encoding_of(model))[0], len(contents.targets)
            truth = None if arguments.quiet or not score.is_known else _truth(contents, model)
            start = 0
            for features in feature_batches(model, X):
                rows = np.arange(start, start + features.shape[0])
                start += len(rows)
                chosen, *values = _predicted(arguments, classifier, features)
                score.add(None if truth is None else truth[rows], chosen)
                copied = copied_cells(origin_of(X), rows)
                yield _Answers(label_lists(chosen, classifier.labels), values, copied)
                progress.advance(len(rows) / max(1, count))


def _predicted(arguments: Namespace, classifier: Classifier, features: Any) -> list[Array]:
    """Mark each row's labels, and give the values that the output shows, all in one pass."""
    counts, strategy = classifier.counts(**label_counts(arguments)), classifier.strategy
    uses_dag = arguments.decoder == "dag"
    if uses_dag and not (strategy.single_label and counts.top_k is None and counts.of_ranking == 1):
        raise ValueError("the dag decoder gives the one label of a single-label pairwise model")

    def read(rows: Evaluated) -> list[Array]:
        values = []
        if arguments.ranking:
            values = rows.ranking(by_probability=bool(arguments.probability))
        elif arguments.probability:
            values = [rows.probabilities]
        elif arguments.decision_values:
            values = [rows.pair_values]
        elif _writes_table(arguments):
            values = [strategy.margins(rows.tally, counts)]
        if arguments.probability:
            return [rows.probable_choice(counts), *values]
        if uses_dag:
            return [np.equal.outer(strategy.dag(rows.values), np.arange(strategy.labels)), *values]
        return [strategy.choice(rows.tally, counts), *values]

    row_size = classifier.probability_size() if arguments.probability else 0
    if arguments.decision_values or uses_dag:
        row_size = strategy.pairs
    return classifier.in_one_pass(features, read, row_size)


def _writes_table(arguments: Namespace) -> bool:
    return is_table_path(arguments.output) and not (arguments.as_stock or arguments.ranking)


def _truth(contents: Dataset | TextRows, model: Model) -> Array | None:
    """Mark the true labels, if all are known. Those that the model lacks come after its own."""
    if isinstance(contents, TextRows):
        if not isinstance(model.labels[0], int):
            return None
        # A target may be fractional, so the labels go by their places.
        targets = dict.fromkeys(itertools.chain(model.labels, *contents.targets))
        place = {target: at for at, target in enumerate(targets)}
        truth = np.zeros((len(contents.targets), len(place)), dtype=bool)
        for row, own in enumerate(contents.targets):
            for target in own:
                truth[row, place[target]] = True
        return truth
    if contents.Y is None or np.ma.is_masked(contents.Y):
        return None
    is_alike = type(model.labels[0]) is type(contents.labels[0])
    return np.asarray(contents.Y) if is_alike else None


def _table(arguments: Namespace, model: Model, answers: _Answers) -> Batch:
    classifier, names = classifier_of(model), list(map(str, model.labels))
    counts = classifier.counts(**label_counts(arguments))
    if arguments.decision_values:
        if classifier.strategy.has_virtual:
            names.append("(virtual)" if "virtual" in names else "virtual")
        names = list(map(" vs ".join, itertools.combinations(names, 2)))
    predicted: list[Any]
    has_one = classifier.strategy.single_label and counts.of_ranking == 1
    as_lists = holds_lists(arguments.output) and not has_one
    if as_lists:
        predicted = [list(map(str, row)) for row in answers.predicted]
    else:
        separator = encoding_of(model).layout.tag_separator
        text = {
            label: label_text(label, separator) if separator in str(label) else str(label)
            for label in model.labels
        }
        predicted = [separator.join(map(text.__getitem__, row)) for row in answers.predicted]
    own = {"predicted": text_column(predicted, as_lists, arguments.output)}
    return batch_of(answers.copied, own, zip(names, _rounded(answers.values[0]).T, strict=True))


def _lines(arguments: Namespace, model: Model, batches: Iterable[_Answers]) -> Iterator[str]:
    labels = model.labels
    for number, (predicted, values, _) in enumerate(batches):
        if arguments.ranking:
            yield from ranking_lines(labels, predicted, *values)
        elif arguments.decision_values:
            for row in _rounded(values[0]).tolist():
                yield " ".join(format_numbers(row))
        elif arguments.probability:
            if number == 0:
                yield probability_header(labels)
            yield from prediction_lines(labels, predicted, values[0])
        else:
            yield from prediction_lines(labels, predicted, None)


def _rounded(values: Array) -> Array:
    """Round to significant digits, so that the size of the batches leaves no trace."""
    sizes = np.floor(np.log10(np.abs(values).clip(min=1e-200)))
    factors = 10 ** (_DIGITS - 1 - sizes).clip(min=0)
    return np.asarray(np.rint(values * factors) / factors)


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
