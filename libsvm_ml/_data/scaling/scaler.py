"""What every scaling offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import Any, ClassVar

from ..._base import Array, Matrix
from ..._names import SCALINGS


class Scaler(ABC):
    """A frozen dataclass of arrays."""

    kind: ClassVar[str]  # its module, which has a function `restore` of those arrays

    @abstractmethod
    def apply(self, X: Matrix) -> Matrix: ...

    def keeping_zeros(self, X: Matrix) -> Scaler:
        """The same but for a shift, if this would fill in the zeros of X."""
        return self

    def unscaled(self, slopes: Array) -> tuple[Array, Array]:
        """Linear functions of the scaled features, as slopes and intercepts over the raw ones."""
        raise AttributeError(f"with scale={self.kind!r} the model is not linear in the features")

    def range_file(self, base: int) -> str | None:
        """What `svm-scale -r` needs to do the same, if it can."""
        return None

    def plain(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}

    @staticmethod
    def from_plain(state: dict[str, Any]) -> Scaler:
        arrays = {name: value for name, value in state.items() if name != "kind"}
        scaler: Scaler = resolve_name(f"{__package__}.{state['kind']}:restore")(**arrays)
        return scaler


def fit_scaler(X: Matrix, method: str, weights: Array | None = None) -> Scaler:
    """`weights` are those of the rows, and positive."""
    scaler: Scaler = resolve_name(f"{__package__}.{SCALINGS[method]}")(X, weights)
    return scaler
