"""What each command does."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._api import (
    Model,
    classifier_of,
    evaluate,
    load_model,
    read_dataset,
    request_for,
    train_classifier,
    tuned,
)
from .._base import LabelCounts, Options, check_integer, check_resources
from .._data import Dataset, Problem, as_problem, label_lists
from .._dropin import (
    TrainedModel,
    accuracy_line,
    as_upstream,
    cross_validation_accuracy,
    gives_classes,
    predict_upstream,
    save_trained,
    svm_parameter,
    train_upstream,
    whole_labels,
)
from .._io import (
    Request,
    TextRows,
    as_dataset,
    check_writable,
    load_file,
    naming,
    read_file,
    replacing,
)
from .._model import Classifier
from .._names import KERNELS
from .._runtime import Resources
from .._selection import Conventions, Goal, cross_validated
from . import output
from .arguments import PROGRAM, label_choice

# The flag of each keyword of `train`.
_FLAGS = {"C": "-c", "gamma": "-g", "degree": "-d", "coef0": "-r", "nu": "-n", "tol": "-e"}
_FLAGS |= {"probability": "-b", "shrinking": "-h", "n_jobs": "--jobs", "pair_C": "--pair-c"}


def run_train(arguments: Namespace) -> None:
    folds = arguments.folds
    path = _model_path(arguments) if folds is None else ""
    if folds is not None:
        check_integer("the number of folds (-v)", folds, 2)
    if arguments.svm_type > 1:
        return _train_upstream(arguments, path)
    options = Options(**_keywords(arguments))
    data, options, flat = _training_data(arguments, options)
    with _cluster(arguments.scheduler):
        if folds is None:
            _save(Model(train_classifier(data, options)), path, arguments.quiet)
        elif flat and not arguments.json:
            accuracy = cross_validation_accuracy(data, options, folds)
            print(f"Cross Validation Accuracy = {accuracy:g}%")
        else:
            conventions = Conventions(arguments.at, arguments.zero_division)
            report = cross_validated(data, options, folds, conventions)
            output.print_measures(report, arguments.json)


def run_tune(arguments: Namespace) -> None:
    path = _model_path(arguments)
    if arguments.svm_type > 1:
        raise ValueError("tune is for classification (-s 0 and -s 1)")
    if arguments.plot:
        from .plot import check_format, draw

        check_format(arguments.plot)
        _check_output(arguments.plot, arguments.data, path)
    fixed = _keywords(arguments)
    costs, gammas, scale = (fixed.pop(name, None) for name in ("C", "gamma", "scale"))
    options = Options(**fixed, scale=None if scale == "none" else scale)
    data, options, _ = _training_data(arguments, options)
    fixed |= {"class_weight": options.class_weight}
    goal = Goal(
        metric=arguments.metric,
        folds=arguments.folds,
        per_pair=arguments.per_pair,
        C=costs,
        gamma=gammas,
        choose_scale=scale is None,
    )
    with _cluster(arguments.scheduler):
        result = tuned(data, options, goal, fixed)
    if not arguments.quiet:
        output.print_search(result)
    _save(result.model, path, arguments.quiet)
    print(_train_line(result.params, arguments, path))
    if arguments.plot:
        draw(result, arguments.plot)


def run_evaluate(arguments: Namespace) -> None:
    model = load_model(arguments.model, strategy=arguments.strategy)
    model = Model(_with_resources(classifier_of(model), arguments))
    labels = label_choice(arguments.labels)
    data = read_dataset(arguments.data, labels=labels, like=model, ignore=arguments.ignore)
    names = ("zero_division", "per_label", "top_k", "min_labels")
    keywords = {name: getattr(arguments, name) for name in names}
    output.print_measures(evaluate(model, data, k=arguments.at, **keywords), arguments.json)


def run_predict(arguments: Namespace) -> None:
    to_stdout = arguments.output == "-"
    if not to_stdout:
        _check_output(arguments.output, arguments.data, arguments.model)
    LabelCounts(arguments.top_k, arguments.min_labels)  # fails before any work
    blocks, classifier = load_file(arguments.model, arguments.strategy)
    like = None if classifier is None else Model(_with_resources(classifier, arguments))
    contents = read_file(arguments.data, _request(arguments, like))
    with redirect_stdout(sys.stderr if to_stdout else sys.stdout):
        if like is None:
            lines = _predict_upstream(arguments, contents, TrainedModel(None, blocks))
        else:
            lines = _predict_labels(arguments, contents, like)
    if to_stdout:
        sys.stdout.writelines(line + "\n" for line in lines)
    else:
        with replacing(arguments.output) as stream:
            stream.writelines(line + "\n" for line in lines)


def _predict_labels(arguments: Namespace, contents: Dataset | TextRows, model: Model) -> list[str]:
    classifier, labels = classifier_of(model), model.labels
    truth: Any = None
    if isinstance(contents, TextRows):
        X = contents.features(classifier.schema)[0]
        truth = contents.targets if isinstance(labels[0], int) else None
    else:
        X = contents.X
        if contents.Y is not None and isinstance(labels[0], str):
            truth = label_lists(contents.Y, contents.labels)

    counts = {"top_k": arguments.top_k, "min_labels": arguments.min_labels}
    probabilities = None
    if arguments.probability:
        if arguments.decoder == "dag":
            raise ValueError("with -b 1 the probabilities choose the label, so drop --decoder dag")
        chosen, probabilities = classifier.choice_and_probabilities(X, LabelCounts(**counts))
    else:
        chosen = model.predict(X, decoder=arguments.decoder, **counts)
    predicted = label_lists(chosen, labels) if chosen.ndim == 2 else chosen[:, None].tolist()

    if not arguments.quiet:
        if probabilities is None and classifier.functions.sigmoids is not None:
            print("Model supports probability estimates, but disabled in prediction.")
        if truth is not None:
            correct = sum(set(a) == set(b) for a, b in zip(truth, predicted, strict=True))
            kind = "classification" if classifier.strategy.single_label else "whole label sets"
            print(accuracy_line(correct, len(predicted), kind))
    if arguments.ranking:
        return output.ranking_lines(labels, predicted, *classifier.ranking(X, probabilities))
    return output.prediction_lines(labels, predicted, probabilities)


def _train_upstream(arguments: Namespace, path: str) -> None:
    for name in ("strategy", "scale", "threshold", "pair_C", "class_weight", "scheduler"):
        if getattr(arguments, name):
            raise ValueError(f"{_flag(name)} applies to classification (-s 0 and -s 1)")
    flags = {"svm_type": "-s", "kernel_type": "-t", "epsilon": "-p", "cache": "-m", "folds": "-v"}
    flags |= {name: flag for name, flag in _FLAGS.items() if len(flag) == 2}
    given = {flag: getattr(arguments, name) for name, flag in flags.items()}
    words = [f"{flag} {value}" for flag, value in given.items() if value is not None]
    param = svm_parameter(" ".join(words + ["-q"] * arguments.quiet))
    rows = read_file(arguments.data, _request(arguments))
    y, indexed = _targets_and_rows(rows)
    model = train_upstream(y, indexed, indexed.shape[1] - 1, param)
    if arguments.folds is None:
        save_trained(path, model)


def _predict_upstream(arguments: Namespace, rows: Any, model: TrainedModel) -> list[str]:
    options = f"-b {arguments.probability or 0}" + " -q" * arguments.quiet
    labels, _, values = predict_upstream(*_targets_and_rows(rows), model, options)
    if not (arguments.probability and values[0]):
        return [f"{label:.17g}" for label in labels]
    lines = (f"{label:g} {a:g} {b:g}" for label, (a, b) in zip(labels, values, strict=True))
    return ["label normal outlier", *lines]


def _targets_and_rows(rows: Dataset | TextRows) -> tuple[Any, Any]:
    if not (isinstance(rows, TextRows) and rows.is_flat):
        raise ValueError("regression and one-class problems need LibSVM text with one target a row")
    return np.ravel(rows.targets), rows.indexed


def _keywords(arguments: Namespace) -> dict[str, Any]:
    """The options of `train` that the command line sets."""
    keywords = {field.name: getattr(arguments, field.name, None) for field in fields(Options)}
    keywords["kernel"] = KERNELS[arguments.kernel_type]
    keywords["nu"] = (0.5 if arguments.nu is None else arguments.nu) if arguments.svm_type else None
    keywords["progress"] = False if arguments.quiet else None
    if arguments.weights and arguments.class_weight:
        raise ValueError("give either -wi or --class-weight")
    for label, weight in arguments.weights or ():
        weights = keywords["class_weight"] = keywords["class_weight"] or {}
        weights[label] = weights.get(label, 1) * weight
    return {name: value for name, value in keywords.items() if value is not None}


def _training_data(arguments: Namespace, options: Options) -> tuple[Problem, Options, bool]:
    """Also whether this is a job that svm-train could do, and is to be done its way."""
    contents = read_file(arguments.data, _request(arguments))
    flat = False
    if isinstance(contents, TextRows):
        flat = contents.is_flat and not contents.declared and gives_classes(options.strategy)
        if flat:
            whole = whole_labels([labels[0] for labels in contents.targets])
            contents = replace(contents, targets=[(label,) for label in whole])
            largest_index = max(1, contents.indexed.shape[1] - 1)
            options = replace(options, gamma=options.gamma or 1 / largest_index)
    contents = as_dataset(contents, arguments.data, Request())
    with naming(arguments.data):
        data = as_problem(contents)
    return *as_upstream(data, options, flat), flat


def _train_line(params: dict[str, Any], arguments: Namespace, path: str) -> str:
    words = [PROGRAM, "train"]
    words += ["-s", "1"] if arguments.svm_type else []
    words += ["-t", str(arguments.kernel_type)] if arguments.kernel_type != 2 else []
    for name, value in sorted(params.items(), key=lambda item: _flag(item[0])[1] == "-"):
        if isinstance(value, dict):
            words += [word for i, weight in value.items() for word in (f"-w{i}", str(weight))]
        elif value is not None and name not in ("kernel", "progress"):
            words += [_flag(name), output.option_value(value)]
    words += [] if arguments.labels is None else [f"--labels={arguments.labels}"]
    words += [f"--ignore={name}" for name in arguments.ignore]
    return shlex.join([*words, arguments.data, path])


def _request(arguments: Namespace, like: Model | None = None) -> Request:
    return request_for(like, labels=label_choice(arguments.labels), ignore=arguments.ignore)


def _flag(keyword: str) -> str:
    return _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


def _model_path(arguments: Namespace) -> str:
    if arguments.data == "-" and arguments.model is None:
        raise ValueError("with data on standard input, name the MODEL file")
    path = arguments.model or f"{Path(arguments.data).name}.model"
    _check_output(path, arguments.data)
    return path


def _check_output(path: str, *inputs: str) -> None:
    if any(Path(path).resolve() == Path(each).resolve() for each in inputs if each != "-"):
        raise ValueError(f"{path} is also an input; write to another file")
    check_writable(path)


def _save(model: Model, path: str, quiet: bool) -> None:
    model.save(path)
    if not quiet:
        print(f"wrote {path}: {repr(model).removeprefix('<Model: ')[:-1]}")
        if model.scatter_ratios:
            output.print_tree(model.scatter_ratios)


def _with_resources(classifier: Classifier, arguments: Namespace) -> Classifier:
    check_resources(arguments.n_jobs, arguments.memory_mb)
    return replace(classifier, resources=Resources(arguments.n_jobs, arguments.memory_mb))


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs dask.distributed: the `dask` extra") from None
    from joblib import parallel_config

    with Client(address, timeout=10), parallel_config("dask"):
        yield
