"""What every scaling offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import Any, ClassVar

from ..._base import Matrix
from ..._names import SCALINGS


class Scaler(ABC):
    """A frozen dataclass of arrays."""

    kind: ClassVar[str]  # its module, which has a function `restore` of those arrays

    @abstractmethod
    def apply(self, X: Matrix) -> Matrix: ...

    def keeping_zeros(self, X: Matrix) -> Scaler:
        """The same but for a shift, if this would fill in the zeros of X."""
        return self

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


def fit_scaler(X: Matrix, method: str) -> Scaler:
    scaler: Scaler = resolve_name(f"{__package__}.{SCALINGS[method]}")(X)
    return scaler
