"""Trains multilabel and multiclass kernel SVMs on top of LibSVM.

The names in `__all__`, `libsvm_ml.svmutil` and `libsvm_ml.estimators` are public.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from . import _compat

__version__ = "0.7.0"
__all__ = [
    "Dataset",
    "Model",
    "assign_folds",
    "compare",
    "cross_predict",
    "cross_validate",
    "evaluate",
    "find_suspects",
    "load_model",
    "measure",
    "read_dataset",
    "train",
    "tune",
]

if _TYPE_CHECKING:
    from ._api.comparison import compare
    from ._api.cross_validation import assign_folds, cross_predict, cross_validate
    from ._api.evaluation import evaluate, measure
    from ._api.model import Model, load_model
    from ._api.reading import read_dataset
    from ._api.suspects import find_suspects
    from ._api.training import train, tune
    from ._data.dataset import Dataset
else:
    _HOMES = {
        "._api.training": "train tune",
        "._api.model": "Model load_model",
        "._api.comparison": "compare",
        "._api.suspects": "find_suspects",
        "._api.reading": "read_dataset",
        "._api.evaluation": "evaluate measure",
        "._api.cross_validation": "assign_folds cross_predict cross_validate",
        "._data.dataset": "Dataset",
    }

    # NumPy and SciPy take half a second to import, so they load on first use.
    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(_import_module(home, __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


def _restore(kind: str, version: int, state: dict[str, _Any]) -> object:
    """Rebuild a pickled object.

    Every pickle calls this function, so it stays here under this name.
    """
    _compat.check_pickle_version(version)
    if kind == "TrainedModel":
        from ._dropin.objects import restore_trained_model

        stock = state["stock" if "stock" in state else "blocks"]  # its name up to version 4
        return restore_trained_model(state["classifier"], stock, state["kernel_rows"])
    from ._api.cross_validation import OutOfFold
    from ._api.model import restore_model
    from ._api.training import Tuning
    from ._data.dataset import restore_dataset

    makers: dict[str, _Any] = {
        "Dataset": restore_dataset,
        "Model": restore_model,
        "OutOfFold": OutOfFold,
        "Tuning": Tuning,
    }
    return makers[kind](**state)


_compat.install()
