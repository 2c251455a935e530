"""The problem, parameter and model objects of `svmutil`, and the rows that it accepts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from libsvm import svmutil as upstream
from scipy import sparse

from . import _libsvm
from .arrays import Sparse
from .blocks import Blocks
from .classifier import Classifier
from .dropin import as_dicts, largest_index
from .features import as_matrix, indexed_rows, to_indexed
from .formats.model_file import stock_classifier
from .labels import is_collection
from .merger import to_blocks
from .model import Model, not_a_model
from .params import CLASSIFIER_TYPES, KERNELS, STRATEGIES, Options, check_choice, check_integer


class svm_problem(upstream.svm_problem):  # type: ignore[misc]
    """Upstream's class, which also takes a list of labels for each row."""

    def __init__(self, y: Any, x: Any, isKernel: bool = False) -> None:
        self._label_lists = None
        if not is_flat(y):
            self._label_lists, y = y, [0] * (y.shape[0] if sparse.issparse(y) else len(y))
        if sparse.issparse(x):
            x = sparse.csr_matrix(as_matrix(x)[0], copy=True)
        super().__init__(y, x, isKernel)


class svm_parameter(upstream.svm_parameter):  # type: ignore[misc]
    """Upstream's class, which also takes `--strategy NAME`."""

    def set_to_default_values(self) -> None:
        super().set_to_default_values()
        self.__dict__.pop("strategy", None)

    def parse_options(self, options: Any) -> None:
        if not isinstance(options, str | list):
            raise TypeError("options must be a string or a list")
        words = options.split() if isinstance(options, str) else list(map(str, options))
        ours, theirs = None, []
        remaining = iter(words)
        for word in remaining:
            name, equals, value = word.partition("=")
            if word == "-q":
                theirs.append(word)
                continue
            if name != "--strategy" and word[:2] != "-w" and word not in _FLAGS:
                raise ValueError(f"Wrong options: unknown option {word!r}")
            value = value if equals else next(remaining, "")
            if not value:
                raise ValueError(f"Wrong options: {word} needs a value")
            if name == "--strategy":
                check_choice("strategy", value, STRATEGIES)
                ours = value
                continue
            if word in ("-s", "-t") and value not in tuple("01234"):
                raise ValueError(f"Wrong options: {word} must be 0, 1, 2, 3 or 4, got {value!r}")
            theirs += [word, value]
        super().parse_options(theirs)
        if ours:
            self.strategy = ours


_FLAGS = {f"-{letter}" for letter in "stdgrnmcephbv"}


class TrainedModel:
    """Stands in for upstream's svm_model: it has the same fields and methods, to be read.

    The C struct is built when first needed, because its coefficients are dense.
    """

    def __init__(
        self,
        classifier: Classifier | None,
        blocks: Blocks | None = None,
        param: Any = None,
        kernel_rows: Sparse | None = None,
    ) -> None:
        self._classifier, self._stored_blocks = classifier, blocks
        self._param, self._kernel_rows = param, kernel_rows

    @property
    def _blocks(self) -> Blocks:
        if self._stored_blocks is not None:
            return self._stored_blocks
        assert self._classifier is not None
        return to_blocks(self._classifier)

    @cached_property
    def _as_parameter_(self) -> Any:
        blocks = self._blocks
        if self._kernel_rows is not None and blocks.training_rows is not None:
            # Fresh from training, upstream's support vectors are whole rows of the kernel.
            blocks = replace(blocks, vectors=self._kernel_rows, vector_of=blocks.training_rows)
        return _libsvm.to_struct(blocks, self._param)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._as_parameter_.contents, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainedModel, (self._classifier, self._stored_blocks, None, self._kernel_rows)


def as_trained(model: Any) -> TrainedModel:
    if isinstance(model, TrainedModel):
        return model
    if isinstance(model, Model):
        return TrainedModel(model._classifier)
    if not isinstance(model, upstream.svm_model):
        raise not_a_model(model)
    blocks = _libsvm.from_struct(model)
    is_classifier = blocks.svm_type in CLASSIFIER_TYPES
    return TrainedModel(stock_classifier(blocks) if is_classifier else None, blocks)


def as_parameter(param: Any) -> Any:
    """A copy that we may change."""
    if not isinstance(param, upstream.svm_parameter):
        param = svm_parameter(param)
    check_integer("svm_type (-s)", param.svm_type, 0, 4)
    check_integer("kernel_type (-t)", param.kernel_type, 0, 4)
    check_integer("shrinking (-h)", param.shrinking, 0, 1)
    if param.cross_validation:
        check_integer("the number of folds (-v)", param.nr_fold, 2)
    return _libsvm.copy_parameter(param)


def options_of(param: Any) -> Options:
    weights: dict[int, float] = {}
    for at in range(param.nr_weight):
        weights[param.weight_label[at]] = weights.get(param.weight_label[at], 1) * param.weight[at]
    is_nu = param.svm_type == upstream.svm_forms.NU_SVC
    return Options(
        strategy=getattr(param, "strategy", None),
        kernel=KERNELS[param.kernel_type],
        C=1.0 if is_nu else param.C,
        gamma=param.gamma,
        degree=param.degree,
        coef0=param.coef0,
        nu=param.nu if is_nu else None,
        tol=param.eps,
        class_weight=weights,
        probability=param.probability,
        progress=False if param.print_func else None,
        shrinking=bool(param.shrinking),
    )


def read_problem(problem: Any) -> tuple[Any, Sparse, int]:
    """Its labels, its rows with column j as feature j, and its number of features."""
    y, indexed = _libsvm.read_problem(problem)
    indexed.sum_duplicates()
    as_matrix(indexed)  # checks the values
    label_lists = getattr(problem, "_label_lists", None)
    return y if label_lists is None else label_lists, indexed, int(problem.n)


def read_rows(x: Any, is_kernel: bool) -> tuple[Sparse, int]:
    """Rows with column j as feature j, and their number of features as upstream counts it."""
    base = int(not is_kernel)
    if isinstance(x, list | tuple):
        if not x:
            raise ValueError("x has no rows")
        indexed = indexed_rows([_as_dict(row, base) for row in x])
    else:
        indexed = to_indexed(as_matrix(x)[0], base)
    return indexed, int(x.shape[1]) if sparse.issparse(x) else largest_index(indexed)


def is_flat(y: Any) -> bool:
    if hasattr(y, "ndim") and y.ndim != 1:
        return False
    return not any(map(is_collection, y))


def _as_dict(row: Any, base: int) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    if _libsvm.is_node_array(row):
        return as_dicts(_libsvm.read_rows([row]))[0]
    if sparse.issparse(row) and row.ndim == 2 and row.shape[0] == 1:
        return as_dicts(to_indexed(as_matrix(row)[0], base))[0]
    row = row.toarray() if sparse.issparse(row) else row
    if isinstance(row, tuple) and len(row) == 2 and all(isinstance(p, np.ndarray) for p in row):
        return dict(zip((row[0] + base).tolist(), row[1].tolist(), strict=True))
    if not is_collection(row):
        raise ValueError(f"a row must be a dict, list, tuple or array, not {type(row).__name__}")
    return dict(enumerate(row.tolist() if isinstance(row, np.ndarray) else row, base))
