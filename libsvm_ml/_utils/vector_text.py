"""Reads and writes numbers and index:value vectors as LibSVM does, strictly and in bulk."""

from __future__ import annotations

import io
import re
from itertools import product

import numpy as np
from scipy.io import mmread

from .arrays import Array, Sparse, ascending, csr, entry_rows, format_numbers, starts_of
from .files import LineError, quoted
from .limits import MAX_INDEX, MAX_VALUE

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_DIGITS = b"0123456789"
_KINDS = (b" \t\n\r\v\f", _DIGITS, b"+-", b".", b"eE", b":")
_KIND_OF = bytes(
    next((at for at, kind in enumerate(_KINDS) if byte in kind), len(_KINDS)) for byte in range(256)
)
_SIGNS, _MANTISSAS = ("", "-"), ("0", "00", "000", "0.", "00.", "0.0", "0.00", ".0", ".00")
_EXPONENTS = ("", "e0", "e00", "e-0", "e-00")
_NUMBER = re.compile(NUMBER)
_ONE_PER_LINE = bytes.maketrans(b": \t\r\v\f", b"\n\n\n\n\n\n")
_CHUNK = 2**21  # characters parsed at once; SciPy spreads so many over the cores


class Shapes:
    """Tells whether a long text holds only numbers, or only index:value entries, without a loop.

    A text is valid if every three neighbouring characters also occur in a valid example, both as
    it stands and with its digits left out. The second view catches a point or an exponent given
    twice.
    """

    def __init__(self, indexed: bool) -> None:
        self._indexed = indexed
        parts = ("0:", "00:") if indexed else ("",), _SIGNS, _MANTISSAS, _EXPONENTS
        tokens = list(map("".join, product(*parts)))
        self._whole = _allowed(tokens)
        self._without_digits = _allowed([token.replace("0", "") for token in tokens])

    def count_numbers(self, data: bytes) -> int | None:
        """Count the numbers in a text, or give None if the text is not valid."""
        kinds = np.frombuffer(b"\0" + data.translate(_KIND_OF) + b"\0", dtype=np.uint8)
        marks = np.frombuffer(b"\0" + data.translate(_KIND_OF, _DIGITS) + b"\0", dtype=np.uint8)
        if marks.max() == len(_KINDS):
            return None
        for view, allowed in ((kinds, self._whole), (marks, self._without_digits)):
            if _triples(view).translate(None, allowed):
                return None
        tokens = np.count_nonzero((kinds[:-1] == 0) & (kinds[1:] != 0))
        colons = np.count_nonzero(marks == _KINDS.index(b":"))
        return int(tokens + colons) if colons == (tokens if self._indexed else 0) else None


def _triples(kinds: Array) -> bytes:
    """Pack the kinds of each three neighbouring characters into one byte."""
    return bytes(((kinds[:-2] * 6 + kinds[1:-1]) * 6 + kinds[2:]).tobytes())


def _allowed(tokens: list[str]) -> bytes:
    ends, starts = {token[-1:] for token in tokens}, {token[:1] for token in tokens}
    joints = [f"{end} {start}" for end, start in product(ends, starts)]
    examples = [f"   {token}  " for token in tokens] + joints
    kinds = (np.frombuffer(each.encode().translate(_KIND_OF), dtype=np.uint8) for each in examples)
    return bytes(set(b"".join(map(_triples, kinds))))


_NUMBERS, _ENTRIES = Shapes(indexed=False), Shapes(indexed=True)


def parse_numbers(text: str) -> Array | None:
    """Read the finite numbers that white space separates, or None if there is anything else."""
    numbers = _parse(text, _NUMBERS)
    return numbers if numbers is not None and np.isfinite(numbers).all() else None


class VectorReader:
    """Collects rows of `index:value` text into a matrix whose column j is feature j."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._lines: list[int] = []
        self._pending = 0
        self._parts: list[Sparse] = []

    def add(self, text: str, line: int) -> None:
        self._texts.append(text)
        self._lines.append(line)
        self._pending += len(text)
        if self._pending > _CHUNK:
            self._flush()

    def matrix(self) -> Sparse:
        self._flush()
        parts = self._parts
        return csr(
            np.concatenate([part.data for part in parts]),
            np.concatenate([part.indices for part in parts]),
            starts_of(np.concatenate([np.diff(part.indptr) for part in parts])),
            max(part.shape[1] for part in parts),
        )

    def _flush(self) -> None:
        numbers = _parse(" ".join(self._texts), _ENTRIES)
        if numbers is None:
            raise self._first_fault()
        indices, values = numbers[::2], numbers[1::2].copy()
        largest = indices.max(initial=0)
        if largest > MAX_INDEX or np.abs(values).max(initial=0) > MAX_VALUE:
            raise self._first_fault()
        starts = starts_of([text.count(":") for text in self._texts])
        part = csr(values, indices, starts, int(largest) + 1)
        if not part.has_canonical_format:
            part.sort_indices()
            rows = entry_rows(part)
            is_repeated = (np.diff(part.indices) == 0) & (np.diff(rows) == 0)
            if is_repeated.any():
                at = is_repeated.argmax()
                raise LineError(self._lines[rows[at]], f"feature {part.indices[at]} is given twice")
        self._parts.append(part)
        self._texts, self._lines, self._pending = [], [], 0

    def _first_fault(self) -> LineError:
        for text, line in zip(self._texts, self._lines, strict=True):
            for token in _encoded(text).split():
                word = token.decode()
                index, colon, value = word.partition(":")
                if not (colon and token.partition(b":")[0].isdigit()):
                    hint = "; labels come first, with commas between" if index.isdigit() else ""
                    return LineError(line, f"expected index:value, got {quoted(word)}{hint}")
                if float(index) > MAX_INDEX:
                    cause = f"feature {quoted(index)} is beyond LibSVM's {MAX_INDEX:,}; renumber it"
                    return LineError(line, cause)
                if not is_value(value):
                    return LineError(line, f"feature {index} {not_a_value(value)}")
        raise AssertionError("the text was refused, yet every token is fine")


def is_value(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and abs(float(text)) <= MAX_VALUE


def not_a_value(text: str) -> str:
    hint = "; write decimals with a point" if re.fullmatch(r"[-+]?\d+,\d+", text) else ""
    return f"has the value {quoted(text)}, not a finite number up to {MAX_VALUE:g}{hint}"


def format_vectors(X: Sparse) -> list[str]:
    """Write vectors as the text that `VectorReader` reads."""
    X = ascending(X)
    texts = []
    for start, stop in zip(X.indptr[:-1].tolist(), X.indptr[1:].tolist(), strict=True):
        entries = X.indices[start:stop].tolist(), format_numbers(X.data[start:stop].tolist())
        texts.append("".join([f"{index}:{value} " for index, value in zip(*entries, strict=True)]))
    return texts


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _parse(text: str, shapes: Shapes) -> Array | None:
    """Parse with SciPy's Matrix Market reader, which is very fast but skips rubbish."""
    data = _encoded(text)
    count = shapes.count_numbers(data)
    if count is None:
        return None
    body = data.translate(_ONE_PER_LINE, b"+")
    if count < 1000:
        return np.array(list(map(float, body.split())))
    header = b"%%%%MatrixMarket matrix array real general\n%d 1\n" % count
    return np.asarray(mmread(io.BytesIO(header + body + b"\n"))).ravel()
