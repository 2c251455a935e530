"""Defines the public `Model`, and loads and saves it."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .._compat import reduced
from .._core.classifier import Classifier
from .._core.compacting import Compacted, compacted
from .._core.merger import StockLayout
from .._core.model_file.trailer import load_file, saving, trusting_trailer
from .._data.batches import batch_bytes, batches, part_of
from .._data.description import as_prose
from .._data.encoding.encoding import Encoding
from .._data.encoding.table import Table
from .._data.inputs import features_for
from .._utils.arrays import Array, Matrix
from .._utils.checks import check_choice, check_integer, warn
from .._utils.files import FilePath, is_stream, naming, replacing
from .._utils.limits import Label, Labels
from .._utils.progress import Progress
from .description import model_facts
from .explanation import Explainer
from .params import params_as_json, params_from_json, shifted_params

_LEAST_AGREEMENT = 0.9  # of a compact model with its original


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model is an immutable, picklable classifier. `train`, `tune` and `load_model` make one.

    Every method takes a batch of rows in any form that `train` takes. With k labels there are
    K classes: k + 1 where the strategy has a virtual label, which comes last, and else k.
    """

    _encoding: Encoding
    _classifier: Classifier
    _params: dict[str, Any] = field(default_factory=dict)
    _asked: dict[str, Any] | None = None  # the keywords of `tune`, if that chose the options

    @property
    def labels(self) -> Labels:
        """Give the label of each column of the results. A tree lists them in its own order."""
        return self._classifier.labels

    @property
    def strategy(self) -> str:
        return self._classifier.strategy.name

    @property
    def params(self) -> dict[str, Any]:
        """Give the options with which `train` makes this model again.

        A stock or old file has none.
        """
        return deepcopy(self._params)

    @property
    def scatter_ratios(self) -> dict[Label, float] | None:
        """Give each class's ratio of between to within scatter, in the order of a tree's nodes."""
        ratios = self._classifier.scatter
        return None if ratios is None else dict(zip(self.labels, ratios, strict=True))

    def decision_values(self, X: Any) -> Array:
        """Give the values of the pairs (0,1), (0,2), ..., where positive favours the first."""
        return in_batches(self, X, self._classifier.pair_values)

    def votes(self, X: Any) -> Array:
        """Count each row's votes for each label.

        A decision value of zero is half a vote for each side.
        """
        return in_batches(self, X, self._classifier.votes)

    def scores(self, X: Any) -> Array:
        """Score each label in each row. Larger is better, and no two scores in a row are equal."""
        classifier, reading = self._classifier, self._classifier.strategy.distinct_scores
        return in_batches(self, X, lambda rows: classifier.decode(rows, reading)[0])

    def margins(self, X: Any) -> Array:
        """Give values in the same order as `scores`, which can also be compared between rows.

        For label sets they are positive exactly where `predict` says yes.
        """
        return in_batches(
            self, X, partial(self._classifier.margins, counts=self._classifier.counts())
        )

    def predict(
        self,
        X: Any,
        *,
        top_k: int | None = None,
        min_labels: int | None = None,
        decoder: str = "vote",
        names: bool = False,
    ) -> Any:
        """Predict a boolean matrix of rows by labels or, for classes, one label for each row.

        `top_k` asks for exactly that many of the best labels, and `min_labels` for at least so
        many, in place of the model's own number. More than one label always comes as a matrix.
        `decoder="dag"` makes a pairwise single-label model decide by k - 1 duels, not by votes.
        `names=True` gives for each row a list of its labels, the best first.
        """
        check_choice("names", names, (False, True))
        classifier, counts = self._classifier, self._classifier.counts(top_k, min_labels)
        if names and decoder == "vote":
            parts = (classifier.ranked_choice(rows, counts) for rows in feature_batches(self, X))
            return list(chain.from_iterable(parts))
        predicted = in_batches(self, X, partial(classifier.predict, counts=counts, decoder=decoder))
        return predicted[:, None].tolist() if names else predicted

    def predict_proba(self, X: Any) -> Array:
        """Give each label's probability in each row.

        Without a virtual label, a row's add up to 1.
        """
        return in_batches(self, X, self._classifier.probabilities)

    def shift_threshold(self, by: Any) -> Model:
        """Make a model with higher thresholds, by one number, by a list, or by {label: number}.

        With two classes, a number is the rarer class's: a positive one makes it rarer still.
        """
        classifier = self._classifier.with_threshold(by)
        params = shifted_params(self._params, by, classifier)
        return replace(self, _classifier=classifier, _params=params)

    def compact(self, vectors: int = 1000) -> Model:
        """Make a model whose file has at most so many support vectors.

        With the linear kernel it is exact. With others it answers a little differently, and a
        warning says if that is often. `compare` on new rows is the real test.
        """
        return compacted_model(self, vectors)[0]

    def transform(self, X: Any) -> Any:
        """Give the features as stock LibSVM must get them: encoded, filled in and scaled."""
        X = features_of(self, X)
        return (sparse.csr_matrix(X) if sparse.issparse(X) else X).astype(np.float64)

    def explain(
        self, X: Any, label: Label | None = None, *, column: str | None = None
    ) -> list[dict[Any, float]]:
        """Give `{column: effect}` for each row, with the largest effect first.

        An effect is how far the margin of `label`, or of the row's best label, falls on average
        if the column takes other rows' values. With `column`, the name of a text column, it is
        `{word: effect}`: the fall if that word is left out.
        """
        explainer, given = self._explainer, features_for(X, self._encoding)
        position = None if label is None else explainer.position(label)
        if column is not None:
            self._encoding.text_named(column)  # fails before any work
            if not isinstance(given, Table):
                raise ValueError("to explain words, pass the texts, and not their features")
        effects = []
        with closing(Progress("explaining", None)) as progress:
            progress.expect(given.shape[0])
            for rows in row_batches(self, given):
                features = self._encoding.apply(rows)
                for row, best in enumerate(self._classifier.best_column(features).tolist()):
                    labels = [best if position is None else position]
                    if column is None:
                        effects += explainer.column_effects(features[[row]], labels)
                    else:
                        one = part_of(rows, slice(row, row + 1))
                        effects += explainer.word_effects(one, column, labels)
                    progress.advance(1)
        return effects

    def importances(
        self, label: Label | None = None, *, column: str | None = None
    ) -> dict[Any, float]:
        """Give the share by which the model leans on each column, for all labels or for one.

        A column without a name goes by its position. With `column`, the name of a text column,
        the shares are those of its words; with a `label` too, of the words that speak for it.
        Where the answer is constant, the result is empty.
        """
        return self._explainer.importances(label, column)

    def describe(self) -> str:
        """Describe the model's options, size and labels, and how it reads each column."""
        return as_prose(facts_of(self))

    def save(self, path: FilePath) -> None:
        """Write a file that stock LibSVM loads; with scaling, also `path` + ".range"."""
        ranges = None if is_stream(path) else self._encoding.range_file()
        if ranges:
            check_range_file(path)
        trailer = self._encoding.trailer() | {"params": params_as_json(self._params)}
        if self._asked is not None:
            trailer["asked"] = params_as_json(self._asked)
        with dropping_ranges(path, unless=ranges), saving(path, self._classifier, trailer):
            if ranges:
                with replacing(range_path(path)) as stream:
                    stream.write(ranges)
        if ranges:
            logging.getLogger("libsvm_ml").warning(
                "wrote %s too: for stock LibSVM, scale the input with `svm-scale -r` and this file",
                range_path(path),
            )

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._encoding, self._classifier)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Model", classifier=plain_model(self))

    def __repr__(self) -> str:
        return f"<Model: {self._classifier.summary()}>"


def compacted_model(model: Model, vectors: int) -> tuple[Model, Compacted]:
    result = compacted(model._classifier, check_integer("vectors", vectors, 1))
    if result.agreement is not None and result.agreement < _LEAST_AGREEMENT:
        warn(
            f"with {result.after:,} vectors, only {result.agreement:.0%} of the answers stay the "
            "same on other support vectors, which are the hardest rows; allow more vectors, or "
            "check on new rows with compare"
        )
    if result.classifier is not model._classifier:
        model = replace(model, _classifier=result.classifier)
    return model, result


def facts_of(model: Model) -> dict[str, Any]:
    shares = model.importances() if model._classifier.kernel.has_features else {}
    return model_facts(model._encoding, model._classifier, model.params, shares)


def explainer_of(model: Model) -> Explainer:
    return model._explainer


def plain_model(model: Model) -> dict[str, Any]:
    keywords = {"params": model._params, "asked": model._asked}
    return model._classifier.plain() | model._encoding.plain() | keywords


def restore_model(classifier: dict[str, Any]) -> Model:
    state = dict(classifier)
    encoding = Encoding.from_plain(state.pop("schema"), state.pop("scaler"))
    params, asked = state.pop("params", {}), state.pop("asked", None)
    return Model(encoding, Classifier.from_plain(state | {"base": encoding.base}), params, asked)


def model_of(
    classifier: Classifier, encoding: Encoding | None = None, params: dict[str, Any] | None = None
) -> Model:
    """Wrap a classifier in a model.

    Without an encoding, the model takes the features as they come.
    """
    encoding = encoding or Encoding(None, classifier.base)
    return Model(
        replace(encoding, is_kernel=not classifier.kernel.has_features), classifier, params or {}
    )


def classifier_of(model: Any) -> Classifier:
    if isinstance(model, Model):
        return model._classifier
    if isinstance(model, Real | dict):
        raise ValueError("cross-validation (-v) gives a score, not a model; train without -v")
    raise ValueError(f"expected a model, got {type(model).__name__}")


def encoding_of(model: Model) -> Encoding:
    return model._encoding


def asked_of(model: Model) -> dict[str, Any] | None:
    return deepcopy(model._asked)


def with_asked(model: Model, asked: dict[str, Any] | None) -> Model:
    return replace(model, _asked=asked)


def with_changes(model: Model, **fields: Any) -> Model:
    """Copy a model, with these changes to the fields of its classifier."""
    return replace(model, _classifier=replace(model._classifier, **fields))


def features_of(model: Model, X: Any) -> Matrix:
    """Encode the rows into the features that the model's classifier takes."""
    return model._encoding.apply(features_for(X, model._encoding))


def row_batches(model: Model, rows: Table | Matrix) -> Iterator[Table | Matrix]:
    return batches(rows, model._encoding, batch_bytes(model._classifier.resources))


def feature_batches(model: Model, X: Any) -> Iterator[Matrix]:
    """Encode the rows one batch after another, within the model's budget."""
    return map(model._encoding.apply, row_batches(model, features_for(X, model._encoding)))


def in_batches(model: Model, X: Any, function: Callable[[Matrix], Array]) -> Array:
    """Apply a function of features to each batch of the rows, and join its results."""
    results = [function(features) for features in feature_batches(model, X)]
    return results[0] if len(results) == 1 else np.concatenate(results)


def load_model(path: FilePath, *, strategy: str | None = None) -> Model:
    """Read any C-SVC or nu-SVC LibSVM model.

    A file without our trailer is a stock single-label model, unless `strategy` says otherwise.
    """
    stock, model = load_any(path, strategy)
    if model is None:
        raise ValueError(
            f"{path}: {stock.svm_type} is no classifier; use svmutil.svm_load_model for it"
        )
    return model


def load_any(path: FilePath, strategy: str | None = None) -> tuple[StockLayout, Model | None]:
    """Load a file of any SVM type.

    A regression or one-class model comes in LibSVM's layout only.
    """
    stock, classifier, trailer = load_file(path, strategy)
    with naming(path), trusting_trailer():
        encoding = Encoding.from_trailer(trailer) if trailer else None
        params = params_from_json((trailer or {}).get("params", {}))
        asked = params_from_json(trailer["asked"]) if trailer and "asked" in trailer else None
    if classifier is None:
        return stock, None
    return stock, with_asked(model_of(classifier, encoding, params), asked)


def range_path(path: FilePath) -> Path:
    return Path(f"{os.fspath(path)}.range")


def check_range_file(path: FilePath) -> None:
    """Fail if something else has the name of this model's range file."""
    other = range_path(path)
    if other.is_file():
        with other.open("rb") as stream:
            if stream.read(6) == b"x\n0 1\n":
                return
    if other.exists():
        raise FileExistsError(
            f"{other} is no range file of ours, and a scaled model needs its name"
        )


@contextmanager
def dropping_ranges(path: FilePath, unless: Any = None) -> Iterator[None]:
    """Remove the range file of a model that the `with` statement replaces: it would mislead."""
    is_stale = False
    if not (unless or is_stream(path)) and range_path(path).is_file():
        with suppress(ValueError, OSError):
            ranges = load_model(path)._encoding.range_file()
            is_stale = ranges == range_path(path).read_text(encoding="ascii")
    yield
    if is_stale:
        range_path(path).unlink()
