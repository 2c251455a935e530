"""The model that `svmutil` returns."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

from libsvm import svmutil as upstream

from .._api import classifier_of
from .._base import Sparse
from .._compat import reduced
from .._io import FilePath, save_classifier, save_stock
from .._libsvm import from_struct, to_struct
from .._model import Blocks, Classifier, stock_classifier, to_blocks
from .._names import CLASSIFIER_TYPES


class TrainedModel:
    """Stands in for upstream's svm_model: it has the same fields and methods, to be read.

    The C struct is built when first needed, because its coefficients are dense.
    """

    def __init__(
        self,
        classifier: Classifier | None,
        blocks: Blocks | None = None,
        *,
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
        return to_struct(blocks, self._param)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._as_parameter_.contents, name)

    def __reduce__(self) -> tuple[Any, ...]:
        classifier, blocks = self._classifier, self._stored_blocks
        plain = {
            "classifier": classifier and classifier.plain(),
            "blocks": blocks and blocks.plain(),
        }
        return reduced("TrainedModel", kernel_rows=self._kernel_rows, **plain)


def restore_trained_model(classifier: Any, blocks: Any, kernel_rows: Sparse | None) -> TrainedModel:
    return TrainedModel(
        classifier and Classifier.from_plain(classifier),
        blocks and Blocks.from_plain(blocks),
        kernel_rows=kernel_rows,
    )


def classifier_in(model: Any) -> Classifier | None:
    """None for a regression or one-class model."""
    return as_trained(model)._classifier


def save_trained(path: FilePath, model: Any) -> None:
    model = as_trained(model)
    if model._classifier is None:
        save_stock(path, model._blocks)
    else:
        save_classifier(path, model._classifier)


def as_trained(model: Any) -> TrainedModel:
    if isinstance(model, TrainedModel):
        return model
    if not isinstance(model, upstream.svm_model):
        return TrainedModel(classifier_of(model))
    blocks = from_struct(model)
    is_classifier = blocks.svm_type in CLASSIFIER_TYPES
    return TrainedModel(stock_classifier(blocks) if is_classifier else None, blocks)
