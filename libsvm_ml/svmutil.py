"""Replaces `libsvm.svmutil`, and also takes a list of labels for each row."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from libsvm import svmutil as _upstream
from libsvm.svmutil import (
    PRINT_STRING_FUN,
    c_double,
    csr_find_scale_param,
    csr_scale,
    evaluations,
    gen_svm_nodearray,
    kernel_names,
    libsvm,
    print_null,
    svm_forms,
    svm_model,
    svm_node,
    toPyModel,
)
from scipy import sparse

from ._api.evaluation import chosen_outcome
from ._api.model import Model, classifier_of, encoding_of, features_of, load_any, with_changes
from ._api.training import train_problem
from ._core.classifier import Classifier
from ._data.dataset import Dataset, Origin
from ._data.encoding.encoding import from_indexed
from ._data.labels import as_indicator, from_collections, label_lists, looks_like_matrix
from ._data.problem import Recipe, as_problem
from ._data.readers.libsvm_text import parse_text
from ._dropin.conventions import (
    accuracy_line,
    as_upstream,
    predict_upstream,
    print_cross_validation,
    train_upstream,
    whole_labels,
)
from ._dropin.objects import (
    TrainedModel,
    as_dicts,
    as_parameter,
    as_trained,
    flags_of,
    has_named_labels,
    is_flat,
    keywords_of,
    model_in,
    plain_labels,
    read_problem,
    read_rows,
    save_trained,
    svm_parameter,
    svm_problem,
)
from ._dropin.small_calls import predict_if_small, small_problem, train_if_small
from ._tuning.measures import score_outcome
from ._utils.arrays import Array, Sparse
from ._utils.checks import check_integer, warn
from ._utils.containers import as_list, column_names, is_collection
from ._utils.files import FilePath, reading

__all__ = [
    "PRINT_STRING_FUN",
    "c_double",
    "csr_find_scale_param",
    "csr_scale",
    "evaluations",
    "gen_svm_nodearray",
    "kernel_names",
    "libsvm",
    "print_null",
    "svm_forms",
    "svm_load_model",
    "svm_model",
    "svm_node",
    "svm_parameter",
    "svm_predict",
    "svm_predict_values",
    "svm_predict_votevector",
    "svm_problem",
    "svm_read_problem",
    "svm_save_model",
    "svm_train",
    "svm_train_multilabel",
    "toPyModel",
]


def svm_read_problem(data_source: Any, return_scipy: bool = False) -> tuple[Any, Any]:
    """Read (y, x) from a path or a text stream.

    Unless every row has one label, y holds lists of labels.
    """
    with reading(data_source) as lines:
        rows = parse_text(lines)
        y: Any = [labels[0] for labels in rows.targets] if rows.is_flat else rows.label_sets()
    y = y if rows.is_flat else list(map(list, y))
    if not return_scipy:
        return y, as_dicts(rows.indexed)
    return np.array(y) if rows.is_flat else y, sparse.csr_matrix(rows.features(None)[0])


def svm_train(arg1: Any, arg2: Any = None, arg3: Any = None) -> Any:
    """Train a model, as `svm_train(y, x [, options])` or `svm_train(prob [, options or param])`.

    y holds a label or a list of labels for each row. The options are svm-train's, and
    `--strategy NAME`. With -v the result is the accuracy in percent (of whole label sets, for
    multilabel data) or, for regression, the mean squared error.
    """
    is_problem = isinstance(arg1, _upstream.svm_problem)
    if not is_problem and (arg2 is None or not (is_collection(arg1) or hasattr(arg1, "shape"))):
        raise TypeError("Wrong types for the arguments")
    param = as_parameter(arg2 if is_problem else arg3)
    y = None if is_problem else plain_labels(arg1)
    problem = arg1 if is_problem else small_problem(y, arg2, param)
    result = None if problem is None else train_if_small(problem, param)
    if result is not None:
        return result
    if is_problem:
        y, indexed, width = read_problem(arg1)
    else:
        indexed, width = read_rows(arg2, param.kernel_type == kernel_names.PRECOMPUTED)
    if param.svm_type > svm_forms.NU_SVC:
        if hasattr(param, "strategy"):
            raise ValueError("--strategy applies to classification (-s 0 and -s 1)")
        return train_upstream(y, indexed, width, param)

    flat = is_flat(y)
    X, encoding = from_indexed(indexed)
    Y, labels = _indicator(whole_labels(as_list(y)) if flat else y)
    return _trained(Dataset(X, Y, labels or (), Origin(encoding)), param, indexed, width, flat)


def svm_train_multilabel(prob: Any, param: Any, y_labels: Any, num_labels: int, mode: int) -> Any:
    """Train on the rows of `prob`, whose own labels are ignored.

    y_labels lists each row's label indices, from 0. Mode 0 is pairwise, 1 calibrated and 2
    binary relevance. In the model and for -wi, the labels are 1..k and the virtual one is k + 1.
    """
    if not isinstance(prob, _upstream.svm_problem):
        raise TypeError("prob must be an svm_problem")
    param = as_parameter(param)
    check_integer("svm_type (-s)", param.svm_type, 0, 1)
    strategy = ("pairwise", "calibrated", "binary-relevance")[check_integer("mode", mode, 0, 2)]
    indices = tuple(range(check_integer("num_labels", num_labels, 1, 10**6)))
    Y, labels = from_collections(_collections(y_labels), indices)
    if labels != indices:
        raise ValueError(f"label {labels[-1]!r} is no index from 0 to {num_labels - 1}")
    _, indexed, width = read_problem(prob)
    X, encoding = from_indexed(indexed)
    numbered = Dataset(X, Y, tuple(index + 1 for index in indices), Origin(encoding))
    param.strategy = strategy
    return _trained(numbered, param, indexed, width, flat=False, labels=indices)


def svm_predict(y: Any, x: Any, m: Any, options: str = "") -> tuple[Any, Any, Any]:
    """Predict, and return (labels, (accuracy, mean squared error, squared correlation), values).

    Options: -b 1 for probabilities in place of decision values, and -q. Pass y = [] if the true
    labels are unknown. A multilabel model gives a list of labels for each row; its accuracy
    counts whole sets, and its mean squared error is the Hamming loss.
    """
    model = as_trained(m)
    probabilities, quiet = _predict_flags(options)
    y = plain_labels(y, reads_digits=not has_named_labels(model))
    result = None if probabilities else predict_if_small(y, x, model, options)
    if result is not None:
        return tuple(result)
    if (own := model_in(model)) is None:
        indexed = read_rows(x, model.param.kernel_type == kernel_names.PRECOMPUTED)[0]
        return predict_upstream(y, indexed, model, options)

    classifier, X = classifier_of(own), _rows(own, x)
    info = print_null if quiet else print
    if not probabilities:
        if classifier.functions.sigmoids is not None:
            info("Model supports probability estimates, but disabled in predicton.")  # sic
        chosen, values = classifier.choice_and_pair_values(X)
        values = values if classifier.strategy.pairs else np.ones((len(values), 1), dtype=int)
    else:
        chosen, values = classifier.choice_and_probabilities(X, classifier.counts())

    unknown = not sparse.issparse(y) and len(y) == 0
    if classifier.strategy.single_label and is_flat(y) and isinstance(classifier.labels[0], int):
        labels: Any = np.array(classifier.labels, dtype=float)[chosen.argmax(axis=1)].tolist()
        measures = evaluations([0] * len(labels) if unknown else y, labels)
        kind = "classification"
    else:
        labels = label_lists(chosen, classifier.labels)
        measures = _set_measures(classifier, [()] * len(labels) if unknown else y, chosen)
        kind = "whole label sets"
    info(accuracy_line(round(measures[0] * len(labels) / 100), len(labels), kind))
    return labels, measures, values.tolist()


def svm_predict_values(model: Any, x: Any) -> list[float]:
    """Give one row's decision values, in LibSVM's order of pairs."""
    if (own := model_in(model)) is None:
        return list(svm_predict([], [x], model, "-q")[2][0])
    return list(classifier_of(own).pair_values(_rows(own, [x]))[0].tolist())


def svm_predict_votevector(model: Any, x: Any) -> list[float]:
    """Count one row's votes for each class. Those of the virtual label come last."""
    if (own := model_in(model)) is None:
        raise ValueError("only a classifier has votes")
    return list(classifier_of(own).votes(_rows(own, [x]))[0].tolist())


def svm_load_model(model_file_name: FilePath) -> Any:
    """Load a model of any type. A file that cannot be read raises an error."""
    stock, model = load_any(model_file_name)
    return TrainedModel(model, stock)


def svm_save_model(model_file_name: FilePath, model: Any) -> None:
    """Write the model with all its digits. A failure raises an error."""
    save_trained(model_file_name, model)


def _trained(
    data: Dataset, param: Any, indexed: Sparse, width: int, flat: bool, **changes: Any
) -> Any:
    param.gamma = param.gamma or 1 / max(1, width)
    problem = replace(as_problem(data), inner_folds_part_copies=True)
    problem, options = as_upstream(problem, Recipe(**keywords_of(flags_of(param))), flat)
    if param.cross_validation:
        return print_cross_validation(problem, options, param.nr_fold, flat, draws_anew=True)
    model = with_changes(train_problem(problem, options), **changes)
    kernel_rows = indexed if encoding_of(model).is_kernel else None
    return TrainedModel(model, param=param, kernel_rows=kernel_rows)


def _collections(y: Any) -> list[Any]:
    return [as_list(row) if is_collection(row) else (row,) for row in y]


def _indicator(y: Any) -> tuple[Array, Any]:
    """Turn labels into a matrix.

    Here nested lists are always lists of labels, and only an array is a 0/1 matrix.
    """
    if getattr(y, "ndim", 1) != 1 or column_names(y) is not None:
        return as_indicator(y)
    rows = as_list(y)
    if looks_like_matrix(rows):
        warn(
            "these lists look like the rows of a label matrix, but svmutil reads them as lists "
            "of labels; for a matrix, pass numpy.array(y)"
        )
    return from_collections(_collections(rows))


def _rows(model: Model, x: Any) -> Sparse:
    encoding = encoding_of(model)
    return features_of(model, from_indexed(read_rows(x, encoding.is_kernel)[0], encoding)[0])


def _set_measures(classifier: Classifier, y: Any, chosen: Array) -> tuple[float, float, float]:
    outcome = chosen_outcome(classifier, chosen, *_indicator(y))
    _, error, correlation = evaluations(outcome.truth.Y.ravel() * 1.0, outcome.chosen.ravel() * 1.0)
    return 100 * score_outcome(outcome, "subset_accuracy"), error, correlation


def _predict_flags(options: str) -> tuple[bool, bool]:
    words, probabilities = iter(options.split()), "0"
    for word in words:
        if word == "-b":
            probabilities = next(words, "")
        if word not in ("-b", "-q") or probabilities not in ("0", "1"):
            raise ValueError(f"Wrong options: {options!r}; svm_predict takes -b 0, -b 1 and -q")
    return probabilities == "1", "-q" in options.split()
