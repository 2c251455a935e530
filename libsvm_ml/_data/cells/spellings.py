"""Knows how people spell gaps, yes and no, numbers and names. Each has its one parser here."""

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

DAY = 86_400  # seconds

BLANKS = ("", "?")  # the only gaps of a column that the user called categorical
NULLS = ("None", "null", "NULL", "nan", "NaN", "<NA>")  # what programs write into a list
FEATURE_GAPS = frozenset(
    {*BLANKS, *NULLS, "NA", "na", "N/A", "n/a", "N/a", "NAN", "Null", "NaT", "\\N"}
    | {"#N/A", "#n/a", "#NA", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"}
)
# pandas reads None as a gap. But among classes and tags it is a name, and among numbers a zero.
GAPS = FEATURE_GAPS - {"None"}

# The last are the commas and the semicolon of Chinese and Japanese, and Stack Exchange's <a><b>.
SEPARATORS_OF_TAGS = (";", "|", "\n", ",", "\uff1b", "\uff0c", "\u3001", "><")

_ANSWERS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_ANSWER_LETTERS = {"t": 1.0, "y": 1.0, "f": 0.0, "n": 0.0}
TICKS = {"x", "✓", "✔", "☑", "checked"}

# The spellings of a number, for each decimal mark. The first is the plain one.
_FRACTION = r"(?:{mark}[0-9]*)?"
_NUMBER_SPELLINGS = (
    r"[0-9]+" + _FRACTION + r"|{mark}[0-9]+",
    # Groups of thousands, as in 1,200,000 and 1 200, and the Indian 12,00,000.
    r"[1-9][0-9]{{0,2}}(?:{other}[0-9]{{2}})*(?:[{other}'\u2019 \xa0\u202f][0-9]{{3}})+"
    + _FRACTION,
)
_AMOUNT = re.compile(
    r"(?P<sign>[-+]?)(?P<before>[^-+\d\s.,]{1,4}(?:\.(?= ))?\s?)??"
    r"(?P<digits>[-+]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?[.,]?(?:[eE][-+]?\d+)?)"
    r"\s?(?P<after>[^-+\d\s.,:;|][^-+\d\s,:;|]{0,9})?"
)
USUAL_UNITS = ("$", "€", "£", "¥", "₹", "USD", "EUR", "GBP", "CHF", "%")
_FACTORS = {"%", "‰", "k", "K", "M", "B", "bn", "mn", "mio", "Mio", "million", "billion"}


def as_text(cell: Any) -> str:
    if is_missing(cell):
        return ""
    if isinstance(cell, float | Decimal) and abs(float(cell)) < 1e16 and cell % 1 == 0:
        return str(int(cell))
    return str(cell).strip()


def yes_or_no(text: str, takes_letters: bool = False) -> float | None:
    """Give 1 for a yes and 0 for a no. A letter such as y counts only where a flag is expected."""
    word = text.lower()
    if takes_letters and word in _ANSWER_LETTERS:
        return _ANSWER_LETTERS[word]
    return _ANSWERS.get(word)


def number_readings(text: str, only_plain: bool = False) -> dict[str, float]:
    """Give the value under each decimal mark that makes the text a number.

    1.200 has two readings, and a word has none. Yes and no are the numbers 1 and 0.
    """
    answer = yes_or_no(text)
    if answer is not None:
        return {".": answer, ",": answer}
    readings = {}
    for mark in ".,":
        if _grammar(mark, only_plain).fullmatch(text):
            readings[mark] = float(re.sub(f"[^-+0-9eE{mark}]", "", text).replace(",", "."))
    return readings


def plain_number(text: str, marks: str = ".") -> float | None:
    """Read a number without groups or a unit, whose decimal mark is one of `marks`."""
    readings = number_readings(text, only_plain=True)
    return next((readings[mark] for mark in marks if mark in readings), None)


@cache
def _grammar(mark: str, only_plain: bool) -> re.Pattern[str]:
    marks = {"mark": re.escape(mark), "other": "," if mark == "." else r"\."}
    spellings = _NUMBER_SPELLINGS[:1] if only_plain else _NUMBER_SPELLINGS
    either = "|".join(spelling.format(**marks) for spelling in spellings)
    return re.compile(rf"[-+]?(?:{either})(?:[eE][-+]?[0-9]+)?")


def without_unit(text: str) -> tuple[str, str]:
    """Split an amount such as A$60 or 10.5°C into its number and its unit, which may be empty."""
    amount = _AMOUNT.fullmatch(text.replace("\u2212", "-"))
    if not amount:
        return text, ""
    before, after = amount["before"] or "", amount["after"] or ""
    # Letters before a whole number make a code, such as T2000 or Q1.
    has_fraction = before[-1:].isspace() and re.search("[.,]", amount["digits"])
    if before and not (is_currency(before.strip()) or has_fraction):
        return text, ""
    return amount["sign"] + amount["digits"], before.strip() + after


def is_currency(unit: str) -> bool:
    has_sign = any(unicodedata.category(character) == "Sc" for character in unit)
    return has_sign or (unit.isalpha() and unit in USUAL_UNITS)


def is_factor(unit: str) -> bool:
    """Tell whether a unit multiplies its number, as in 35K, $2m and 47%."""
    rest = "".join(each for each in unit if unicodedata.category(each) != "Sc" and each != ".")
    rest = re.sub("USD|EUR|GBP|CHF", "", rest)
    return rest in _FACTORS or (rest != unit and rest.upper() in _FACTORS)


def is_optional(unit: str) -> bool:
    """Tell whether people write a unit on some cells and leave it off others, as a currency."""
    return is_currency(unit) and not is_factor(unit)


def split_tags(text: str, separator: str) -> list[str]:
    if separator == "><":
        return text.removeprefix("<").removesuffix(">").split(separator)
    if separator == ";" and "&" in text:  # the semicolon of HTML's &amp; is part of a name
        return re.split(r"(?<!&amp)(?<!&[lg]t)(?<!&quot|&apos|&nbsp)(?<!&#\d\d)(?<!&#x27);", text)
    return text.split(separator)


def folded(name: str) -> str:
    """Give what all spellings of a name share. In one or two letters, the case means much."""
    name = unicodedata.normalize("NFKC", name)
    return name.casefold() if len(name) > 2 or name.lower() == "no" else name


def commonest_spellings(counts: Mapping[str, int], is_training: bool = True) -> dict[str, str]:
    """Map each name to the commonest of its spellings."""
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    twin = next((name for name in ranked if name and f"{name}." in counts), None)
    if twin is not None and is_training:
        warn(f"a column has both {twin!r} and {twin + '.'!r}, which count as different")
    commonest: dict[str, str] = {}
    return {name: commonest.setdefault(folded(name), name) for name in ranked}


def spelling_among(known: Collection[str]) -> Callable[[str], str]:
    """Make a function that spells a name as `known` does. A number may be written in any way."""
    exact = set(known)

    def key(name: str) -> float | str:
        number = plain_number(name.removesuffix(",0"))  # as pandas writes with a decimal comma
        if number is not None and abs(number) < 1e15:
            return number
        return folded(name)

    @cache
    def by_key() -> dict[float | str, str]:  # most predictions never need it
        return {key(name): name for name in known}

    return lambda name: name if name in exact else by_key().get(key(name), name)


def headers_as_asked(names: Collection[str], asked: Collection[str]) -> list[str]:
    """Respell the headers that are asked for in another letter case."""

    def key(name: str) -> str:
        return folded(name.strip()).casefold()

    lacking = {key(name): name for name in set(asked).difference(names)}
    return [name if name in asked else lacking.pop(key(name), name) for name in names]


def check_named(wanted: Iterable[str], names: Collection[str], purpose: str) -> None:
    """Refuse a wanted name that is not among `names`, and suggest the nearest."""
    missing = set(wanted).difference(names)
    if not missing:
        return
    name = min(missing)
    message = f"{name!r} is not an attribute or column {purpose}"
    by_case = {each.casefold(): each for each in names}
    near = difflib.get_close_matches(name.casefold(), by_case, 1)
    if near:
        message += f"; did you mean {by_case[near[0]]!r}? There are {listed(names)}"
    elif names:
        message += f"; there are {listed(names)}"
    raise ValueError(message)


def listed(names: Collection[str], most: int = 12) -> str:
    shown = [f"{name!r:.40}" for name in list(names)[:most]]
    if len(names) > most:
        shown.append("...")
    return ", ".join(shown)
