"""Converts the problems, parameters, rows and models that upstream takes and gives."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from libsvm import svmutil as upstream
from scipy import sparse

from .._api.model import (
    Model,
    classifier_of,
    dropping_ranges,
    encoding_of,
    model_of,
    plain_model,
    restore_model,
)
from .._compat import reduced
from .._core.classifier import Classifier
from .._core.libsvm import (
    copy_parameter,
    count_nodes,
    from_node_arrays,
    from_problem,
    from_struct,
    is_node_array,
    pointer_to,
    set_weights,
    to_struct,
)
from .._core.merger import StockLayout
from .._core.model_file.layout import stock_classifier, to_stock
from .._core.model_file.stock_format import format_stock
from .._data.problem import Recipe
from .._utils.arrays import Array, Sparse, stored, to_indexed
from .._utils.checks import check_integer
from .._utils.containers import as_list, column_names, is_collection
from .._utils.files import FilePath, replacing
from .._utils.matrices import as_matrix, indexed_rows
from .._utils.names import CLASSIFIER_TYPES, KERNELS
from .flags import FLAGS, parse_flags

_KERNEL_WORK = 10  # what a kernel's function costs, in multiplications


class svm_problem(upstream.svm_problem):  # type: ignore[misc]
    """Extends upstream's class, so that it also takes a list of labels for each row."""

    def __init__(self, y: Any, x: Any, isKernel: bool = False) -> None:
        self.label_lists = None
        y = plain_labels(y)
        if not is_flat(y):
            self.label_lists, y = y, [0] * (y.shape[0] if sparse.issparse(y) else len(y))
        if sparse.issparse(x):
            x = sparse.csr_matrix(as_matrix(x), copy=True)
        super().__init__(y, x, isKernel)


class svm_parameter(upstream.svm_parameter):  # type: ignore[misc]
    """Extends upstream's class, so that it also takes `--strategy NAME`."""

    def set_to_default_values(self) -> None:
        super().set_to_default_values()
        self.__dict__.pop("strategy", None)

    def parse_options(self, options: Any) -> None:
        if not isinstance(options, str | list):
            raise TypeError("options must be a string or a list")
        words = options.split() if isinstance(options, str) else list(map(str, options))
        _set_flags(self, parse_flags(words))


def parameter_of(flags: Namespace) -> Any:
    param = svm_parameter()
    _set_flags(param, flags)
    return param


def _set_flags(param: Any, flags: Namespace) -> None:
    upstream.svm_parameter.parse_options(
        param, ["-q"] if flags.quiet else []
    )  # defaults, and print hook
    for flag in FLAGS.values():
        if (value := getattr(flags, flag.name)) is not None:
            setattr(param, flag.field, KERNELS.index(value) if flag.name == "kernel" else value)
    if flags.folds is not None:
        check_integer("the number of folds (-v)", flags.folds, 2)
        param.cross_validation = True
    if flags.label_weights:
        set_weights(param, *zip(*flags.label_weights, strict=True))
    if flags.strategy:
        param.strategy = flags.strategy


def as_parameter(param: Any) -> Any:
    """Make a copy of the parameters that we may change."""
    if not isinstance(param, upstream.svm_parameter):
        param = svm_parameter(param)
    check_integer("svm_type (-s)", param.svm_type, 0, 4)
    check_integer("kernel_type (-t)", param.kernel_type, 0, 4)
    check_integer("shrinking (-h)", param.shrinking, 0, 1)
    if param.cross_validation:
        check_integer("the number of folds (-v)", param.nr_fold, 2)
    return copy_parameter(param)


def flags_of(param: Any) -> Namespace:
    flags = Namespace(**{flag.name: getattr(param, flag.field) for flag in FLAGS.values()})
    flags.kernel, flags.strategy = KERNELS[param.kernel_type], getattr(param, "strategy", None)
    flags.C = None if param.svm_type else param.C  # nu-SVC has none
    flags.quiet, count = bool(param.print_func), param.nr_weight
    flags.label_weights = list(zip(param.weight_label[:count], param.weight[:count], strict=True))
    return flags


def keywords_of(flags: Namespace) -> dict[str, Any]:
    """Give the options of `train` that these parameters set."""
    keywords = {each.name: getattr(flags, each.name, None) for each in fields(Recipe)}
    keywords["nu"] = (0.5 if flags.nu is None else flags.nu) if flags.svm_type else None
    keywords["progress"] = False if flags.quiet else None
    if flags.label_weights and keywords["class_weight"]:
        raise ValueError("give either -wi or --class-weight")
    for label, weight in flags.label_weights or ():
        weights = keywords["class_weight"] = keywords["class_weight"] or {}
        weights[label] = weights.get(label, 1) * weight
    return {name: value for name, value in keywords.items() if value is not None}


def read_problem(problem: Any) -> tuple[Any, Sparse, int]:
    """Read a problem's labels, its rows with column j as feature j, and its number of features."""
    y, indexed = from_problem(problem)
    indexed.sum_duplicates()
    as_matrix(indexed)  # checks the values
    label_lists = getattr(problem, "label_lists", None)
    return y if label_lists is None else label_lists, indexed, int(problem.n)


def read_rows(x: Any, is_kernel: bool) -> tuple[Sparse, int]:
    """Read rows with column j as feature j, and their number of features as upstream counts it."""
    base = int(not is_kernel)
    if isinstance(x, list | tuple):
        if not x:
            raise ValueError("x has no rows")
        indexed = indexed_rows([_as_dict(row, base) for row in x])
    else:
        indexed = to_indexed(as_matrix(x), base)
    return indexed, int(x.shape[1]) if sparse.issparse(x) else largest_index(indexed)


def plain_labels(y: Any, reads_digits: bool = True) -> Any:
    """Turn any container of one label for each row into a list, for calls of every size.

    As in upstream, a NumPy array of digits stands for those numbers.
    """
    if type(y) is list or getattr(y, "ndim", 1) != 1 or column_names(y) is not None:
        return y
    if not is_collection(y) or sparse.issparse(y):
        return y
    if reads_digits and isinstance(y, np.ndarray) and y.dtype.kind in "US":
        with suppress(ValueError):
            y = y.astype(float)
    return as_list(y)


def is_flat(y: Any) -> bool:
    if getattr(y, "ndim", 1) != 1 or column_names(y) is not None:
        return False
    return not any(map(is_collection, y))


def _as_dict(row: Any, base: int) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    if is_node_array(row):
        return as_dicts(from_node_arrays([row]))[0]
    if sparse.issparse(row) and row.ndim == 2 and row.shape[0] == 1:
        return as_dicts(to_indexed(as_matrix(row), base))[0]
    row = row.toarray() if sparse.issparse(row) else row
    if isinstance(row, tuple) and len(row) == 2 and all(isinstance(p, np.ndarray) for p in row):
        return dict(zip((row[0] + base).tolist(), row[1].tolist(), strict=True))
    if not is_collection(row):
        raise ValueError(f"a row must be a dict, list, tuple or array, not {type(row).__name__}")
    return dict(enumerate(row.tolist() if isinstance(row, np.ndarray) else row, base))


def as_dicts(indexed: Sparse) -> list[dict[int, float]]:
    indices, values, starts = (a.tolist() for a in (indexed.indices, indexed.data, indexed.indptr))
    spans = map(slice, starts, starts[1:])
    return [dict(zip(indices[span], values[span], strict=True)) for span in spans]


def largest_index(indexed: Sparse) -> int:
    """Find the largest index of a feature. LibSVM's default gamma is one over this."""
    indices: Array = indexed.indices[indexed.data != 0]
    return int(indices.max(initial=0))


class TrainedModel:
    """Stands in for upstream's svm_model: it has the same fields and methods, to be read.

    The C struct is built when first needed, because its coefficients are dense.
    """

    def __init__(
        self,
        model: Model | None,
        stock: StockLayout | None = None,
        *,
        param: Any = None,
        kernel_rows: Sparse | None = None,
    ) -> None:
        self._model, self._stored_stock = model, stock
        self._param, self._kernel_rows = param, kernel_rows

    @property
    def _stock(self) -> StockLayout:
        if self._stored_stock is not None:
            return self._stored_stock
        return to_stock(classifier_of(self._model))

    @cached_property
    def _as_parameter_(self) -> Any:
        stock = self._stock
        if self._kernel_rows is not None and stock.training_rows is not None:
            # Fresh from training, upstream's support vectors are whole rows of the kernel.
            stock = replace(stock, vectors=self._kernel_rows, vector_of=stock.training_rows)
        return to_struct(stock, self._param)

    @cached_property
    def _work_for_a_row(self) -> float:
        if self._model is None:
            return math.inf
        classifier, encoding = classifier_of(self._model), encoding_of(self._model)
        is_stock = (
            classifier.strategy.is_one_against_one and classifier.labels == classifier.numbers
        )
        is_plain = classifier.svm_type == "c_svc" and classifier.kernel.has_features
        changes_rows = encoding.attributes or encoding.scaler or encoding.factors
        if changes_rows or not (is_stock and is_plain and classifier.strategy.pairs):
            return math.inf
        vectors = classifier.functions.vectors
        work = stored(vectors).size + vectors.shape[0] * (len(classifier.labels) + _KERNEL_WORK)
        return float(work)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._as_parameter_.contents, name)

    def __reduce__(self) -> tuple[Any, ...]:
        model, stock = self._model, self._stored_stock
        plain = {"classifier": model and plain_model(model), "stock": stock and stock.plain()}
        return reduced("TrainedModel", kernel_rows=self._kernel_rows, **plain)


class UpstreamModel(TrainedModel):
    """Wraps a model that upstream trained or loaded. It is copied out only when that is needed.

    `finish` adds to a classifier what its training call knew.
    """

    def __init__(self, struct: Any, finish: Callable[[Classifier], Model] = model_of) -> None:
        self._struct, self._finish = struct, finish
        self._param = self._kernel_rows = None

    @cached_property
    def _stored_stock(self) -> StockLayout:  # type: ignore[override]
        return from_struct(self._struct)

    @cached_property
    def _model(self) -> Model | None:  # type: ignore[override]
        stock = self._stored_stock
        return self._finish(stock_classifier(stock)) if stock.svm_type in CLASSIFIER_TYPES else None

    @cached_property
    def _as_parameter_(self) -> Any:
        return pointer_to(self._struct)

    @cached_property
    def _work_for_a_row(self) -> float:
        struct = self._struct
        is_plain = struct.param.svm_type == 0 and KERNELS[struct.param.kernel_type] != "precomputed"
        if not (is_plain and struct.nr_class > 1 and struct.l):
            return math.inf
        features = count_nodes(struct.SV[0])
        return float(struct.l * (features + struct.nr_class + _KERNEL_WORK))


def has_named_labels(model: TrainedModel) -> bool:
    if isinstance(model, UpstreamModel) or model._model is None:
        return False
    return isinstance(model._model.labels[0], str)


def work_for_a_row(model: TrainedModel) -> float:
    """Estimate upstream's work to predict one row. It is infinite if the answer would differ."""
    return model._work_for_a_row


def restore_trained_model(classifier: Any, stock: Any, kernel_rows: Sparse | None) -> TrainedModel:
    return TrainedModel(
        classifier and restore_model(classifier),
        stock and StockLayout.from_plain(stock),
        kernel_rows=kernel_rows,
    )


def model_in(model: Any) -> Model | None:
    """Give the `Model` inside, or None for a regression or one-class model."""
    return as_trained(model)._model


def save_trained(path: FilePath, given: Any) -> None:
    model = as_trained(given)
    if model._model is not None:
        return model._model.save(path)
    with dropping_ranges(path), replacing(path) as stream:
        stream.writelines(line + "\n" for line in format_stock(model._stock))


def as_trained(model: Any) -> TrainedModel:
    if isinstance(model, TrainedModel):
        return model
    if not isinstance(model, upstream.svm_model):
        classifier_of(model)  # refuses anything else
        return TrainedModel(model)
    return UpstreamModel(model)
