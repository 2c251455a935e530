"""How people spell gaps, numbers and names."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

from ..._utils.checks import warn
from ..._utils.containers import is_missing
from ..._utils.vector_text import NUMBER

BLANKS = ("", "?")  # the only gaps of a column that the user called categorical
GAPS = frozenset(
    {*BLANKS, "NA", "na", "N/A", "n/a", "N/a", "#N/A", "#n/a", "#NA", "<NA>", "NaT", "\\N"}
    | {"NaN", "nan", "NAN", "NULL", "null", "Null"}
    | {"#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"}
)
# pandas reads None as a gap. Among classes and tags it is rather a name, and among numbers a zero.
FEATURE_GAPS = GAPS | {"None"}
YES_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_UNIT = r"(?:[$€£¥₹]|USD|EUR|GBP|CHF)"
_AMOUNT = re.compile(rf"([-+]?)(?:{_UNIT}\s?)?(.*?)\s?(?:(%)|{_UNIT})?", re.DOTALL)
_GROUPED = {
    mark: re.compile(
        rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{other}[0-9]{{2}})*(?:[{other}'\u2019 \xa0\u202f]"
        rf"[0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}


def as_text(cell: Any) -> str:
    if is_missing(cell):
        return ""
    if isinstance(cell, float | Decimal) and abs(float(cell)) < 1e16 and cell % 1 == 0:
        return str(int(cell))
    return str(cell).strip()


def plain_number(text: str) -> float | None:
    """Of a flag, or of a number whose only mark is a decimal point."""
    return float(text) if re.fullmatch(NUMBER, text) else YES_NO.get(text.lower())


def number_with_any_mark(text: str) -> float | None:
    """The same, with a decimal comma too."""
    return plain_number(text.replace(",", "."))


def number_readings(text: str) -> dict[str, float]:
    """Its value under each decimal mark that makes it a number. 1.200 has two, and a word none."""
    if (flag := YES_NO.get(text.lower())) is not None:
        return dict.fromkeys(".,", flag)
    amount = _AMOUNT.fullmatch(text.replace("\u2212", "-"))
    assert amount  # all of its parts may be empty
    digits, per = amount[1] + amount[2], 100 if amount[3] else 1
    return {
        mark: float(re.sub(f"[^-+0-9eE{mark}]", "", digits).replace(",", ".")) / per
        for mark, grammar in _GROUPED.items()
        if grammar.fullmatch(digits)
    }


def folded(name: str) -> str:
    """What its spellings share. In one or two letters, as in AA and Aa, the case means much."""
    name = unicodedata.normalize("NFKC", name)
    return name.casefold() if len(name) > 2 or name.lower() == "no" else name


def commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    first: dict[str, str] = {}
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    for name in [name for name in ranked if name and f"{name}." in counts][:1]:
        warn(f"a column has both {name!r} and {name + '.'!r}, which count as different")
    return {name: first.setdefault(folded(name), name) for name in ranked}


def spelling_among(known: Collection[str], is_literal: bool) -> Callable[[str], str]:
    """Gives a name as the training data spells it. A number or a flag may be written in any way."""

    def key(name: str) -> float | str:
        number = plain_number(name)
        return number if number is not None and abs(number) < 1e15 else fold(name)

    fold: Callable[[str], str] = str if is_literal else folded
    by_key = cache(lambda: {key(name): name for name in known})  # most predictions never need it
    exact = set(known)
    return lambda name: name if name in exact else by_key().get(key(name), name)


def headers_as_asked(names: Collection[str], asked: Collection[str]) -> list[str]:
    """A header that is asked for in another letter case takes that spelling."""

    def key(name: str) -> str:
        return folded(name.strip()).casefold()

    lacking = {key(name): name for name in set(asked).difference(names)}
    return [name if name in asked else lacking.pop(key(name), name) for name in names]


def check_named(wanted: Iterable[str], names: Collection[str], purpose: str) -> None:
    for name in sorted(set(wanted).difference(names)):
        by_case = {each.casefold(): each for each in names}
        near = difflib.get_close_matches(name.casefold(), by_case, 1)
        hint = f"; did you mean {by_case[near[0]]!r}?" if near else ""
        hint += f"{' There' if near else '; there'} are {listed(names)}" if names else ""
        raise ValueError(f"{name!r} is not an attribute or column {purpose}{hint}")


def listed(names: Collection[str], most: int = 12) -> str:
    return ", ".join(f"{name!r:.40}" for name in [*names][:most]) + ", ..." * (len(names) > most)
