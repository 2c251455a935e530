"""Runs the commands that print a report: `describe`, `evaluate` and `compare`."""

from __future__ import annotations

import json
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

from .._api.comparison import comparison, input_for, model_answers
from .._api.evaluation import model_report, outcome_on, precision_recall_curve, weighted_truth
from .._api.model import (
    classifier_of,
    compacted_model,
    encoding_of,
    facts_of,
    feature_batches,
    load_model,
)
from .._api.reading import as_dataset, read_file
from .._core.model_file.trailer import is_model_file
from .._data.cells.spellings import listed
from .._data.dataset import dataset_facts
from .._data.description import as_prose
from .._data.inputs import features_for
from .._tuning.outcomes import Conventions
from .._utils.files import naming, opened_bytes, source_name, table_suffix
from .inputs import (
    check_output,
    label_counts,
    loaded,
    model_asked,
    model_path,
    reports_beside,
    request,
)
from .output import print_comparison, print_confusion, print_measures


def run_describe(arguments: Namespace) -> None:
    if is_model_file(arguments.data):
        facts = facts_of(load_model(arguments.data))
    else:
        wanted = request(arguments)
        facts = dataset_facts(as_dataset(read_file(arguments.data, wanted), arguments.data, wanted))
    print(json.dumps(facts, indent=2) if arguments.json else as_prose(facts))


def run_compact(arguments: Namespace) -> None:
    path = model_path(arguments, may_scale=True)
    model, result = compacted_model(
        loaded(arguments, load_model(arguments.data)), arguments.vectors
    )
    model.save(path)
    if arguments.quiet:
        return
    with reports_beside(path):
        for name, vectors in ((arguments.data, result.before), (path, result.after)):
            size = f", {Path(name).stat().st_size:,} bytes" if Path(name).is_file() else ""
            print(f"{name}: {vectors:,} support vectors{size}")
        if result.agreement is None:
            print("the decision values are the same")
        else:
            print(
                f"{result.agreement:.1%} of the answers agree on support vectors that the refit "
                "did not use; those are the hardest rows, so the real test is compare on new rows"
            )


def run_evaluate(arguments: Namespace) -> None:
    if arguments.plot:
        from .plot import check_format, draw_evaluation

        check_format(arguments.plot)
        check_output(arguments.plot, arguments, arguments.model)
    model = model_asked(arguments)
    wanted = request(arguments, model)
    data = as_dataset(read_file(arguments.data, wanted), arguments.data, wanted)
    classifier = classifier_of(model)
    counts = classifier.counts(**label_counts(arguments))
    truth, labels = weighted_truth(classifier, data, None, arguments.weights)
    rows = features_for(data, encoding_of(model))
    outcome = outcome_on(
        model, rows, truth, counts, Conventions(arguments.at, arguments.zero_division)
    )
    report = model_report(
        classifier, outcome, labels if arguments.per_label or arguments.plot else None
    )
    of_classes = classifier.strategy.single_label and counts.of_ranking == 1
    if arguments.plot:
        curve = precision_recall_curve(classifier, feature_batches(model, rows), truth, counts)
        rare = classifier.labels[classifier.rare] if classifier.strategy.has_two_classes else None
        draw_evaluation(curve, report, rare, arguments.plot)
    report = {
        name: value for name, value in report.items() if name != "per_label" or arguments.per_label
    }
    print_measures(report, arguments.json, of_classes)
    if of_classes and not arguments.json:
        print_confusion(truth, outcome.predicted[:, : len(classifier.labels)], labels)


def run_compare(arguments: Namespace) -> None:
    paths, key = [arguments.first, *arguments.others], input_for(arguments.metric)
    if len(set(paths)) < len(paths):
        raise ValueError("one model is named twice; name each once")
    models = [loaded(arguments, load_model(path)) for path in paths]
    labels = tuple(dict.fromkeys(chain.from_iterable(model.labels for model in models)))
    columns = [set(encoding_of(model).layout.label_columns(model.labels)) for model in models]
    is_named = arguments.labels is not None or arguments.tags
    for path, own in zip(paths, columns, strict=True):
        if own and columns[0] and not (own & columns[0] or is_named):
            raise ValueError(
                f"{paths[0]} learned {listed(sorted(columns[0]))}, and {path} "
                f"{listed(sorted(own))}; name the true labels with --labels or --tags"
            )
    answers = {}
    with _read_again(arguments.data) as source:
        for path, model in zip(paths, models, strict=True):  # each reads the cells in its own way
            known = tuple(each for each in labels if type(each) is type(model.labels[0]))
            wanted = replace(request(arguments, model), known_labels=known)
            data = as_dataset(read_file(source, wanted), source, wanted)
            with naming(path):
                answers[path] = model_answers(model, data, key)
    metric, report = comparison(data, answers, arguments.metric, arguments.groups, seed=0)
    if arguments.json:
        print(json.dumps({"metric": metric, "models": report}, indent=2))
    else:
        print_comparison(report, metric)


@contextmanager
def _read_again(source: str) -> Iterator[str]:
    """Give a path that can be read many times. A pipe is copied into a file for that."""
    if source != "-" and (Path(source).is_file() or Path(source).is_dir()):
        yield source
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"rows{table_suffix(source)}")
        with naming(source), opened_bytes(source) as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        try:
            yield str(copy)
        except ValueError as error:
            raise ValueError(str(error).replace(str(copy), source_name(source))) from None
