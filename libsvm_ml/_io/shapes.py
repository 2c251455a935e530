"""Whether a long text holds only numbers, or only index:value entries, without a loop over them.

A text is valid if every three neighbouring characters also occur in a valid example, both as it
stands and with its digits left out. The second view catches a point or an exponent given twice.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from .._base import Array

_DIGITS = b"0123456789"
_KINDS = (b" \t\n\r\v\f", _DIGITS, b"+-", b".", b"eE", b":")
_KIND_OF = bytes(
    next((at for at, kind in enumerate(_KINDS) if byte in kind), len(_KINDS)) for byte in range(256)
)
_SIGNS, _MANTISSAS = ("", "-"), ("0", "00", "000", "0.", "00.", "0.0", "0.00", ".0", ".00")
_EXPONENTS = ("", "e0", "e00", "e-0", "e-00")


class Shapes:
    def __init__(self, indexed: bool) -> None:
        self._indexed = indexed
        parts = ("0:", "00:") if indexed else ("",), _SIGNS, _MANTISSAS, _EXPONENTS
        tokens = list(map("".join, product(*parts)))
        self._whole = _allowed(tokens)
        self._without_digits = _allowed([token.replace("0", "") for token in tokens])

    def count_numbers(self, data: bytes) -> int | None:
        """None if the text is not valid."""
        kinds = np.frombuffer(b"\0" + data.translate(_KIND_OF) + b"\0", dtype=np.uint8)
        marks = np.frombuffer(b"\0" + data.translate(_KIND_OF, _DIGITS) + b"\0", dtype=np.uint8)
        if marks.max() == len(_KINDS):
            return None
        for view, allowed in ((kinds, self._whole), (marks, self._without_digits)):
            if _triples(view).translate(None, allowed):
                return None
        tokens = np.count_nonzero((kinds[:-1] == 0) & (kinds[1:] != 0))
        colons = np.count_nonzero(marks == _KINDS.index(b":"))
        return int(tokens + colons) if colons == tokens * self._indexed else None


def _triples(kinds: Array) -> bytes:
    """Each three neighbours as one byte, which six kinds just allow."""
    return bytes(((kinds[:-2] * 6 + kinds[1:-1]) * 6 + kinds[2:]).tobytes())


def _allowed(tokens: list[str]) -> bytes:
    ends, starts = {token[-1:] for token in tokens}, {token[:1] for token in tokens}
    joints = [f"{end} {start}" for end, start in product(ends, starts)]
    examples = [f"   {token}  " for token in tokens] + joints
    kinds = (np.frombuffer(each.encode().translate(_KIND_OF), dtype=np.uint8) for each in examples)
    return bytes(set(b"".join(map(_triples, kinds))))
