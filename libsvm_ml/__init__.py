"""Multilabel and multiclass kernel SVMs on top of LibSVM.

The names in `__all__`, `libsvm_ml.svmutil` and `libsvm_ml.estimators` are public.
Every other module is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "Model",
    "cross_validate",
    "evaluate",
    "load_model",
    "read_dataset",
    "train",
    "tune",
]

if _TYPE_CHECKING:
    from .data import Dataset
    from .evaluation import cross_validate, evaluate
    from .model import Model, load_model
    from .reading import read_dataset
    from .training import train
    from .tuning import tune
else:
    # NumPy and SciPy take half a second to import, so they load on first use.
    _HOMES = {
        "Dataset": "data",
        "Model": "model",
        "cross_validate": "evaluation",
        "evaluate": "evaluation",
        "load_model": "model",
        "read_dataset": "reading",
        "train": "training",
        "tune": "tuning",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
