"""Offers `train` and `tune` as scikit-learn estimators. They need the `sklearn` extra."""

try:
    from sklearn.utils.validation import validate_data  # noqa: F401
except ImportError as error:
    raise ImportError(
        'the estimators need scikit-learn: the `sklearn` extra, as in pip install ".[sklearn]"'
    ) from error

from ._classes import MulticlassSVC, MultilabelSVC, TunedSVC

__all__ = ["MulticlassSVC", "MultilabelSVC", "TunedSVC"]

for _each in (MulticlassSVC, MultilabelSVC, TunedSVC):
    _each.__module__ = __name__  # pickles name only public modules
