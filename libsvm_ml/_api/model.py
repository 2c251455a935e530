"""The public model."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from .._base import AS_STORED, Array, check_choice
from .._compat import reduced
from .._data import Label, Labels, as_prose
from .._io import FilePath, load_file, save_classifier
from .._model import Classifier, classifier_facts, importances


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An immutable, picklable classifier, from `train`, `tune` or `load_model`.

    Every method takes a batch of rows in any form that `train` takes. With k labels there are
    K classes: k + 1 where the strategy has a virtual label, which comes last, and else k.
    """

    _classifier: Classifier

    @property
    def labels(self) -> Labels:
        """The label of each column of the results. A tree lists them in its own order."""
        return self._classifier.labels

    @property
    def strategy(self) -> str:
        return self._classifier.strategy.name

    @property
    def scatter_ratios(self) -> dict[Label, float] | None:
        """For a tree, each class's between / within scatter, in the order of the nodes."""
        ratios = self._classifier.scatter
        return None if ratios is None else dict(zip(self.labels, ratios, strict=True))

    def decision_values(self, X: Any) -> Array:
        """Rows x pairs (0,1), (0,2), ..., (1,2), ...; a positive value favours the first."""
        return self._classifier.pair_values(X)

    def votes(self, X: Any) -> Array:
        """Rows x K. A decision value of zero is half a vote for each side."""
        return self._classifier.votes(X)

    def scores(self, X: Any) -> Array:
        """Rows x k. Larger is better, and no two in a row are equal."""
        return self._classifier.decode(X, self._classifier.strategy.distinct_scores)[0]

    def margins(self, X: Any) -> Array:
        """Rows x k, in the order of `scores`, but they also compare between rows.

        For label sets they are positive exactly where `predict` says yes.
        """
        return self._classifier.margins(X, self._classifier.counts())

    def predict(
        self,
        X: Any,
        *,
        top_k: int | None = None,
        min_labels: int = AS_STORED,
        decoder: str = "vote",
    ) -> Array:
        """A boolean matrix of rows x k or, from a single-label model, one label for each row.

        `top_k` asks for exactly that many of the best labels, and `min_labels` for at least so
        many, in place of the model's own number. More than one label always comes as a matrix.
        `decoder="dag"` makes a pairwise single-label model decide by k - 1 duels, not by votes.
        """
        classifier, counts = self._classifier, self._classifier.counts(top_k, min_labels)
        check_choice("decoder", decoder, ("vote", "dag"))
        if classifier.strategy.single_label and top_k is None and counts.of_ranking == 1:
            return np.array(self.labels)[classifier.best_column(X, decoder)]
        if decoder == "dag":
            raise ValueError("the dag decoder gives the one label of a single-label pairwise model")
        return classifier.choice(X, counts)

    def predict_proba(self, X: Any) -> Array:
        """Rows x k: each label's own probability if there is a virtual label, else coupled ones."""
        return self._classifier.probabilities(X)

    def shift_threshold(self, by: Any) -> Model:
        """A new model with thresholds higher by a number, one a label, or {label: number}.

        With two classes, a number is the rarer class's: a positive one makes it rarer still.
        """
        return Model(self._classifier.with_threshold(by))

    def transform(self, X: Any) -> Any:
        """The features as stock LibSVM must get them: encoded, filled in and scaled."""
        X = self._classifier.features(X)
        return (sparse.csr_matrix(X) if sparse.issparse(X) else X).astype(np.float64)

    def importances(
        self, label: Label | None = None, *, column: str | None = None
    ) -> dict[Any, float]:
        """How much it leans on each column, for all labels or for one: shares, the largest first.

        A column without a name goes by its position. With `column`, the name of a text column,
        the shares are those of its words. Where the answer is constant, the result is empty.
        """
        return importances(self._classifier, label, column)

    def describe(self) -> str:
        """For people: its options, its size, its labels, and how it reads each column."""
        return as_prose(classifier_facts(self._classifier))

    def save(self, path: FilePath) -> None:
        """Write a file that stock LibSVM loads; with scaling, also `path` + ".range"."""
        save_classifier(path, self._classifier)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Model", classifier=self._classifier.plain())

    def __repr__(self) -> str:
        return f"<Model: {self._classifier.summary()}>"


def restore_model(classifier: dict[str, Any]) -> Model:
    return Model(Classifier.from_plain(classifier))


def classifier_of(model: Any) -> Classifier:
    if isinstance(model, Model):
        return model._classifier
    if isinstance(model, Real | dict):
        raise ValueError("cross-validation (-v) gives a score, not a model; train without -v")
    raise ValueError(f"expected a model, got {type(model).__name__}")


def load_model(path: FilePath, *, strategy: str | None = None) -> Model:
    """Read any C-SVC or nu-SVC LibSVM model.

    A file without our trailer is a stock single-label model, unless `strategy` says otherwise.
    """
    blocks, classifier = load_file(path, strategy)
    if classifier is None:
        raise ValueError(
            f"{path}: {blocks.svm_type} is no classifier; use svmutil.svm_load_model for it"
        )
    return Model(classifier)
