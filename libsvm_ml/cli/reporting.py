"""Runs the commands that print a report: `describe` and `evaluate`."""

from __future__ import annotations

import json
from argparse import Namespace

from .._api.evaluation import model_report, outcome_on, weighted_truth
from .._api.model import (
    classifier_of,
    encoding_of,
    facts_of,
    feature_batches,
    load_model,
)
from .._api.reading import as_dataset, read_file
from .._core.model_file.trailer import is_model_file
from .._data.dataset import dataset_facts
from .._data.description import as_prose
from .._data.inputs import features_for
from .._tuning.measures import Conventions
from .._tuning.thresholds import precision_recall_curve
from .inputs import (
    check_output,
    label_counts,
    model_asked,
    request,
)
from .output import print_confusion, print_measures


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
