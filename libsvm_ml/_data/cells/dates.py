"""Reads dates and times as seconds since 1970. One with a time zone is taken in UTC."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timezone
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from dateutil import parser

from ..._utils.arrays import Array
from .numbers import seconds_in
from .sheet import Sheet
from .spellings import GAPS

_DAY = 86_400  # seconds
_DEFAULTS = datetime(1970, 1, 1), datetime(1972, 3, 3)  # they differ where a text leaves a gap
_TIME_ALONE = re.compile(
    r"(?i)([01]?\d|2[0-3]):\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+].*)?"
)
_TIME_RANGE = re.compile(r"(?:^|\s)(\d\d?):(\d\d) ?- ?(\d\d?):(\d\d)$")
_THREE_NUMBERS = re.compile(r"(?:[A-Za-z]+,? )?(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d+)")
# Hours from UTC. Names with several meanings, such as IST, CST and BST, are left out.
_ZONES = {"UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10}
_ZONES |= {"AEDT": 11, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_NAMED_ZONE = re.compile(rf"(?<![A-Za-z])({'|'.join(_ZONES)})(?:([-+])(\d\d?):?(\d\d)?)?\b")
_WAYS = "date", "categorical", "ignore"  # out of a refusal
USUAL_FIRST_YEAR = 1969  # of the hundred that two digits can mean, as in strptime


_Numbers = tuple[str, str, str, str]  # the first number, its separator, and the other two


class Dates(NamedTuple):
    seconds: Array
    order: str  # such as "d.m", "m/d" or "y/m"; empty if no cell needed one
    has_zone: bool | None  # None if no cell has a time of day
    first_year: int


class _Calendar(parser.parserinfo):  # type: ignore[misc]
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """Choose the century as strptime does. dateutil's choice would move with today's date."""
        if year > 99 or century_specified:
            return year
        return USUAL_FIRST_YEAR + (year - USUAL_FIRST_YEAR) % 100


_READER = parser.parser(_Calendar())


def is_temporal(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind))


def is_date(text: str) -> bool:
    """Tell whether a cell is a time of day, or has at least a month and a year."""
    if _TIME_ALONE.fullmatch(text):
        return True
    numbers = re.findall(r"\d+", text)
    # dateutil would also take a list of numbers, and a version such as 1.2.3.
    if (
        len(text) > 60
        or max(map(len, numbers), default=0) < 2
        or not re.search(r"[-/.A-Za-z]", text)
    ):
        return False
    try:
        first, second = (_READER.parse(_tidied(text), each, ignoretz=True) for each in _DEFAULTS)
    except (ValueError, ArithmeticError):
        return bool(re.fullmatch(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}", text))
    has_month = (first.year, first.month) == (second.year, second.month)
    return has_month and (first.day == second.day or str(first.year) in numbers)


def are_time_ranges(texts: Collection[str]) -> bool:
    """Tell whether cells such as 08:00-12:00 are spans, where dateutil would see time zones."""
    ranges = [_TIME_RANGE.search(text) for text in texts]
    spans = [each for each in ranges if each]
    if any(each.start() == 0 for each in spans):
        return True
    return all(ranges) and all(int(each[1]) < int(each[3]) for each in spans)


def dates_in(
    sheet: Sheet, name: str, form: str, order: str, first_year: int | None, is_before_5: bool
) -> Dates:
    """Read a column by the user's format, or else by the `order` that training showed."""
    column = sheet.table[name]
    if pa.types.is_timestamp(column.type):
        seconds = seconds_in(column)
        has_zone = column.type.tz is not None if np.nansum(seconds % _DAY) else None
        return Dates(seconds, "", has_zone, first_year or USUAL_FIRST_YEAR)
    cells = sheet.distinct(name)
    filled = [text for text in cells.values if text not in GAPS]
    order = "" if form else _order(sheet, name, order, is_before_5)
    moments = {}
    for text in filled:
        try:
            moments[text] = _moment(text, form, order)
        except (ValueError, ArithmeticError):
            cause = f"is no date of the form {form}" if form else "is no date"
            if not form and is_date(text) and re.search(r"\d.* [A-Z]{3,5}\b", text):
                cause = "has a time zone whose name is unknown or has several meanings"
            raise sheet.fault(name, text, cause, *_WAYS) from None
    short = [text for text in filled if not re.search(rf"(?<!\d){moments[text].year}", text)]
    first_year = first_year or _first_year({moments[text].year % 100 for text in short})
    for text in short:
        if moments[text].year >= first_year + 100:
            moments[text] = moments[text].replace(year=moments[text].year - 100)
    by_text = {
        text: moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
        for text, moment in moments.items()
    }
    # A bare day needs no zone.
    examples = {moments[text].tzinfo is not None: text for text in filled if by_text[text] % _DAY}
    if len(examples) > 1 and not is_before_5:
        cause = f"has no time zone, but {examples[True]!r} has one; write them alike"
        raise sheet.fault(name, examples[False], cause, "ignore")
    has_zone = next(iter(examples)) if len(examples) == 1 else None
    seconds = cells.by_row(by_text.get(text, np.nan) for text in cells.values)
    return Dates(seconds, order, has_zone, first_year)


def _moment(text: str, form: str, order: str) -> datetime:
    if "%Z" in form:  # strptime would know only this machine's own zone
        text, form = _NAMED_ZONE.sub(_as_offset, text), form.replace("%Z", "%z")
    if form:
        with suppress(ValueError):
            return datetime.strptime(text, form)
    if text[4:5] == "-":  # ISO 8601 has one meaning, whatever the format is
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if form or not is_date(text):
        raise ValueError
    first = order[:1] if _THREE_NUMBERS.match(text) else ""
    moment: datetime = _READER.parse(
        _tidied(text), _DEFAULTS[0], tzinfos=_offset, dayfirst=first == "d", yearfirst=first == "y"
    )
    return moment


def _tidied(text: str) -> str:
    """Mend what dateutil misreads: named zones, a colon after the year, and a bare month."""
    text = _NAMED_ZONE.sub(_as_offset, text)
    text = re.sub(r"(/\d{4}):(?=\d\d:)", r"\1 ", text)
    return re.sub(r"^(\d{4})([-/])(\d\d)$", r"\1\2\3\g<2>01", text)


def _as_offset(zone: re.Match[str]) -> str:
    """Write GMT+5:30 as +0530. dateutil would turn its sign round."""
    if zone[2]:
        return f"{zone[2]}{int(zone[3]):02}{zone[4] or '00'}"
    return f"{_ZONES[zone[1]]:+03}00"


def _offset(name: str | None, seconds: int | None) -> int | None:
    """Refuse a zone that has only a name, which dateutil would look up on this machine."""
    if name and seconds is None:
        raise ValueError
    return seconds


def _first_year(years: set[int]) -> int:
    """Choose the century of two-digit years, so that birthdays in 45 and 99 lie in the same one."""
    if not any(40 <= year < 69 for year in years) or (min(years) < 40 and max(years) < 69):
        return USUAL_FIRST_YEAR
    ends = [0, *sorted(year for year in years if year < 40), min(y for y in years if y >= 40)]
    widest = int(np.diff(ends).argmax())
    return 1900 + min(40, (ends[widest] + ends[widest + 1] + 1) // 2)


def _order(sheet: Sheet, name: str, known: str, is_before_5: bool) -> str:
    """Find the one order that fits all dates. The `known` one decides where several do."""
    own = _three_numbers(sheet, name)
    if not own:
        return ""
    dates = set[_Numbers]().union(*sheet.survey(("order", name), lambda p: _three_numbers(p, name)))
    orders = _orders_before_5(dates) if is_before_5 else _possible_orders(dates)
    separator = min(each[1] for each in dates)
    if len(orders) == 1:
        return separator.join(orders[0])
    # Another separator is another habit.
    if known[1:2] == separator and known[::2] in orders:
        return known
    if "ym" in orders:
        raise sheet.fault(
            name, next(iter(own.values())), "could start with its year or its day", *_WAYS
        )
    doubtful = [
        text
        for (first, _, second, _), text in own.items()
        if int(first) != int(second) and max(int(first), int(second)) <= 12
    ]
    if doubtful:
        raise sheet.fault(name, doubtful[0], "has a day and a month that could be swapped", *_WAYS)
    if not (orders or is_before_5):
        cause = "is in a column whose dates fit no one order of day, month and year"
        raise sheet.fault(name, next(iter(own.values())), cause, *_WAYS)
    return ""


def _three_numbers(sheet: Sheet, name: str) -> dict[_Numbers, str]:
    """Find the dates such as 3/4/21, each with a cell that has it."""
    matches = filter(None, map(_THREE_NUMBERS.match, sheet.distinct(name).values))
    return {(each[1], each[2], each[3], each[4]): each.string for each in matches}


def _possible_orders(dates: set[_Numbers]) -> list[str]:
    firsts, seconds, lasts = ({int(date[at]) for date in dates} for at in (0, 2, 3))
    orders = []
    if min(firsts) > 0 and max(firsts) <= 31 and max(seconds) <= 12:
        orders.append("dm")
    if min(firsts) > 0 and max(firsts) <= 12 and max(seconds) <= 31:
        orders.append("md")
    are_short = all(len(first) == 2 and len(last) <= 2 for first, _, _, last in dates)
    # Many years with only a few days of the month are too unlikely to count.
    are_days_too_few = bool(orders) and max(firsts) - min(firsts) >= max(
        10, 3 * (max(lasts) - min(lasts))
    )
    may_end_in_day = max(seconds) <= 12 and min(lasts) > 0 and max(lasts) <= 31
    if are_short and may_end_in_day and not are_days_too_few:
        orders.append("ym")
    return orders


def _orders_before_5(dates: set[_Numbers]) -> list[str]:
    """Give the date orders of a model before format 5, which never put the year first."""
    has_day_first = any(int(first) > 12 for first, *_ in dates)
    has_day_second = any(int(first) <= 12 < int(second) for first, _, second, _ in dates)
    orders = {"dm": not has_day_second, "md": not has_day_first}
    return [order for order, is_possible in orders.items() if is_possible]
