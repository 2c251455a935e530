"""The commands that use a model, and `describe`."""

from __future__ import annotations

import io
import itertools
import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from .._api.evaluation import evaluate, weighted_truth
from .._api.model import (
    Model,
    classifier_of,
    encoding_of,
    facts_of,
    features_of,
    load_any,
    load_model,
    range_path,
)
from .._api.reading import as_dataset, read_file
from .._core.classifier import Classifier
from .._core.model_file.trailer import is_model_file
from .._core.options import LabelCounts
from .._data.dataset import Dataset, dataset_facts, origin_of
from .._data.description import as_prose
from .._data.labels import label_lists
from .._data.readers.libsvm_text import TextRows
from .._dropin.conventions import accuracy_line, predict_upstream
from .._dropin.objects import TrainedModel
from .._tuning.thresholds import precision_recall_curve
from .._utils.arrays import Array, dense, format_numbers, to_indexed
from .._utils.files import replacing, table_suffix
from .._utils.vector_text import format_vectors
from .inputs import check_output, loaded, model_asked, reports_beside, request, targets_and_rows
from .output import label_text, prediction_lines, print_confusion, print_measures, ranking_lines
from .table_output import is_table_path, write_table


def run_describe(arguments: Namespace) -> None:
    if is_model_file(arguments.data):
        facts = facts_of(load_model(arguments.data))
    else:
        wanted = request(arguments)
        facts = dataset_facts(as_dataset(read_file(arguments.data, wanted), arguments.data, wanted))
    print(json.dumps(facts, indent=2) if arguments.json else as_prose(facts))


def run_evaluate(arguments: Namespace) -> None:
    if arguments.plot:
        from .plot import check_format, draw_evaluation

        check_format(arguments.plot)
        check_output(arguments.plot, arguments, arguments.model)
    model = model_asked(arguments)
    wanted = request(arguments, model)
    data = as_dataset(read_file(arguments.data, wanted), arguments.data, wanted)
    keywords = _counts(arguments) | {"zero_division": arguments.zero_division}
    per_label = arguments.per_label or bool(arguments.plot)
    report = evaluate(
        model,
        data,
        k=arguments.at,
        per_label=per_label,
        sample_weight=arguments.weights,
        **keywords,
    )
    classifier = classifier_of(model)
    counts = classifier.counts(**_counts(arguments))
    of_classes = classifier.strategy.single_label and counts.of_ranking == 1
    shows_confusion = of_classes and not arguments.json
    if arguments.plot or shows_confusion:
        X = features_of(model, data)
        truth, labels = weighted_truth(classifier, data, None, arguments.weights)
    if arguments.plot:
        curve = precision_recall_curve(classifier, X, truth, counts)
        rare = classifier.labels[classifier.rare] if classifier.strategy.has_two_classes else None
        draw_evaluation(curve, report, rare, arguments.plot)
    report = {
        name: value for name, value in report.items() if name != "per_label" or arguments.per_label
    }
    print_measures(report, arguments.json, of_classes)
    if shows_confusion:
        print_confusion(truth, classifier.choice(X, counts), labels)


def run_predict(arguments: Namespace) -> None:
    _check_output(arguments)
    LabelCounts(**_counts(arguments))  # fails before any work
    if arguments.decision_values and (arguments.probability or arguments.ranking):
        raise ValueError(
            "--decision-values takes the place of -b 1 and --ranking; give one of them"
        )
    blocks, model = load_any(arguments.model, arguments.strategy)
    model = model and loaded(arguments, model)
    contents = read_file(arguments.data, request(arguments, model))
    with redirect_stdout(io.StringIO()) as report:
        lines: list[str] | None
        if model is None:
            lines = _predict_upstream(arguments, contents, TrainedModel(None, blocks))
        else:
            lines = _predict_labels(arguments, contents, model)
    _write(arguments.output, lines, report.getvalue())


def run_transform(arguments: Namespace) -> None:
    _check_output(arguments)
    model = model_asked(arguments)
    classifier, contents = (
        classifier_of(model),
        read_file(arguments.data, request(arguments, model)),
    )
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
    _write(
        arguments.output, (f"{','.join(head)} {vector.strip() or '1:0'}" for head, vector in lines)
    )


def _label_numbers(data: Dataset, classifier: Classifier) -> list[Any]:
    """As in the model file. A label that it lacks gets a later number, and an unknown row 0."""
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


def _counts(arguments: Namespace) -> dict[str, Any]:
    given = {"top_k": arguments.top_k, "min_labels": arguments.min_labels}
    return {name: count for name, count in given.items() if count is not None}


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


def _write(path: str, lines: Iterable[str] | None, report: str = "") -> None:
    """The report comes last, since its reader may have left. A table is written already."""
    if lines is not None and path == "-":
        if sys.stdout is None:
            raise ValueError("standard output is closed")
        sys.stdout.writelines(line + "\n" for line in lines)
    elif lines is not None:
        with replacing(path) as stream:
            stream.writelines(line + "\n" for line in lines)
    with redirect_stdout(sys.stderr) if path == "-" else reports_beside(path):
        print(report, end="")


def _predict_labels(
    arguments: Namespace, contents: Dataset | TextRows, model: Model
) -> list[str] | None:
    classifier, labels = classifier_of(model), model.labels
    truth: Any = None
    ignored: dict[str, Array] = {}
    if isinstance(contents, TextRows):
        X = contents.features(encoding_of(model))[0]
        truth = contents.targets if isinstance(labels[0], int) else None
    else:
        X, ignored = contents, origin_of(contents).ignored
        is_known = contents.Y is not None and not np.ma.is_masked(contents.Y)
        if is_known and type(labels[0]) is type(contents.labels[0]):
            truth = label_lists(contents.Y, contents.labels)

    X, counts = features_of(model, X), _counts(arguments)
    probabilities = None
    if arguments.probability:
        if arguments.decoder == "dag":
            raise ValueError("with -b 1 the probabilities choose the label, so drop --decoder dag")
        chosen, probabilities = classifier.choice_and_probabilities(X, classifier.counts(**counts))
    else:
        chosen = classifier.predict(X, classifier.counts(**counts), arguments.decoder)
    predicted = label_lists(chosen, labels) if chosen.ndim == 2 else chosen[:, None].tolist()

    if not arguments.quiet:
        if probabilities is None and classifier.functions.sigmoids is not None:
            print("Model supports probability estimates, but disabled in prediction.")
        if truth is not None:
            correct = sum(set(a) == set(b) for a, b in zip(truth, predicted, strict=True))
            kind = "classification" if classifier.strategy.single_label else "whole label sets"
            print(accuracy_line(correct, len(predicted), kind))
    if arguments.ranking:
        return ranking_lines(labels, predicted, *classifier.ranking(X, probabilities))
    if is_table_path(arguments.output) and not arguments.as_stock:
        names = list(map(str, labels))
        if arguments.decision_values:
            classes = [*names, "(virtual)" if "virtual" in names else "virtual"][
                : len(classifier.numbers)
            ]
            names, values = (
                list(map(" vs ".join, itertools.combinations(classes, 2))),
                classifier.pair_values(X),
            )
        else:
            values = (
                classifier.margins(X, classifier.counts(**counts))
                if probabilities is None
                else probabilities
            )
        separator = encoding_of(model).layout.tag_separator
        text = {
            each: label_text(each, separator) if separator in str(each) else str(each)
            for each in labels
        }
        answers = [separator.join(map(text.__getitem__, row)) for row in predicted]
        columns = zip(names, values.T.tolist(), strict=True)
        write_table(arguments.output, ignored.items(), [("predicted", answers)], columns)
        return None
    if arguments.decision_values:
        return [" ".join(format_numbers(row)) for row in classifier.pair_values(X).tolist()]
    return prediction_lines(labels, predicted, probabilities)


def _predict_upstream(arguments: Namespace, rows: Any, model: TrainedModel) -> list[str]:
    if arguments.shift_threshold:
        raise ValueError("--shift-threshold applies to classification")
    options = f"-b {arguments.probability or 0}" + " -q" * arguments.quiet
    labels, _, values = predict_upstream(*targets_and_rows(rows), model, options, arguments.n_jobs)
    if arguments.decision_values:
        return [" ".join(format_numbers(row)) for row in values]
    if not (arguments.probability and values[0]):
        return [f"{label:.17g}" for label in labels]
    lines = (f"{label:g} {a:g} {b:g}" for label, (a, b) in zip(labels, values, strict=True))
    return ["label normal outlier", *lines]
