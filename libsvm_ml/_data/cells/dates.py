"""Reads dates and times as seconds since 1970. One with a time zone is taken in UTC."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, timezone
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from dateutil import parser

from ..._utils.arrays import Array
from .numbers import seconds_in
from .sheet import Sheet
from .spellings import DAY, GAPS

_DEFAULTS = datetime(1970, 1, 1), datetime(1972, 3, 3)  # they differ where a text leaves a gap
_TIME_ALONE = re.compile(
    r"(?i)([01]?\d|2[0-3]):\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+].*)?"
)
_TIME_RANGE = re.compile(r"(?:^|\s)(\d\d?):(\d\d) ?- ?(\d\d?):(\d\d)$")
_THREE_NUMBERS = re.compile(
    r"(?<![\d:])(?<!\d[-/.])(\d\d?)([-/.] ?(?=\d\d?[-/.])| (?=\d\d? ))"
    r"(\d\d?)[-/. ] ?(\d{4}|\d\d?(?!:))(?!\d)"
)
# With a month's name, or with the year in front, a date has only one reading.
_CLEAR_ORDER = re.compile(
    r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|(?<!\d)\d{4}[-/. ]\d\d?[-/. ]\d|\d{8}"
)
# Hours from UTC. Names with several meanings, such as IST, CST and BST, are left out.
_ZONES = {"UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10}
_ZONES |= {"AEDT": 11, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_NAMED_ZONE = re.compile(rf"(?<![A-Za-z])({'|'.join(_ZONES)})(?:([-+])(\d\d?):?(\d\d)?)?\b")
_NAME_AFTER_OFFSET = re.compile(r"(:\d\d[\d.]* ?(?:GMT)?[-+]\d\d:?\d\d) \(?[A-Z][A-Za-z ]+\)?$")
_WAYS = "date", "categorical", "ignore"  # out of a refusal
_YEARS_AHEAD = 10  # that two digits may mean in training, as for due dates

_Numbers = tuple[str, str, str, str]  # the first number, its separator, and the other two


class Habits(NamedTuple):
    """Says how a column's dates are written, as far as the user or the training data told."""

    form: str  # for strptime
    order: str  # such as "d.m", "m/d" or "y/m"; empty if no cell needed one
    has_zone: bool | None  # None if no cell has a time of day
    first_year: int | None  # of the hundred that two digits can mean


class _Calendar(parser.parserinfo):  # type: ignore[misc]
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """Give two digits a century for now. `dates_in` chooses the right one."""
        return year if year > 99 or century_specified else 2000 + year


_READER = parser.parser(_Calendar())


def is_temporal(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind))


def is_date(text: str) -> bool:
    """Tell whether a cell is a time of day, or has at least a month and a year."""
    if _TIME_ALONE.fullmatch(text):
        return True
    numbers, tidy = re.findall(r"\d+", text), _tidied(text)
    # dateutil would also take a list of numbers, and a version such as 1.2.3.
    if (
        len(tidy) > 60
        or max(map(len, numbers), default=0) < 2
        or not re.search(r"[-/.A-Za-z]", text)
    ):
        return False
    try:
        first, second = (_READER.parse(tidy, each, ignoretz=True) for each in _DEFAULTS)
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


def dates_in(sheet: Sheet, name: str, known: Habits) -> tuple[Array, Habits]:
    """Read a column as seconds, and give the habits that it shows."""
    column = sheet.table[name]
    if pa.types.is_timestamp(column.type):
        seconds = seconds_in(column)
        has_zone = column.type.tz is not None if np.nansum(seconds % DAY) else None
        return seconds, known._replace(order="", has_zone=has_zone)
    order, moments = _moments(sheet, name, known)
    by_zone = _examples_by_zone(moments)
    if by_zone and known.has_zone is None:
        in_file = sheet.survey(
            ("zones", name), lambda part: _examples_by_zone(_moments(part, name, known)[1]), by_zone
        )
        with_zone = next((each[True] for each in in_file if True in each), None)
        if with_zone and False in by_zone:
            cause = f"has no time zone, but {with_zone!r} has one; write them alike"
            raise sheet.fault(name, by_zone[False], cause, "ignore")
    elif (not known.has_zone) in by_zone:
        here, there = ("no", "one") if known.has_zone else ("a", "none")
        cause = f"has {here} time zone, but the training data has {there}; write them alike"
        raise sheet.fault(name, by_zone[not known.has_zone], cause)
    cells = sheet.distinct(name)
    seconds = cells.by_row(
        moments[text].replace(tzinfo=moments[text].tzinfo or timezone.utc).timestamp()
        if text in moments
        else np.nan
        for text in cells.values
    )
    return seconds, known._replace(order=order, has_zone=next(iter(by_zone), None))


def _moments(sheet: Sheet, name: str, known: Habits) -> tuple[str, dict[str, datetime]]:
    """Give the column's order of day, month and year, and what each distinct cell means."""
    form, moments = known.form, {}
    order = "" if form else _order(sheet, name, known.order)
    for text in sheet.distinct(name).values:
        if text in GAPS:
            continue
        try:
            moments[text] = _moment(text, form, order)
        except (ValueError, ArithmeticError):
            cause = f"is no date of the form {form}" if form else "is no clear date"
            if not form and is_date(text) and re.search(r"\d.* [A-Z]{3,5}\b", text):
                cause = "has a time zone whose name is unknown or has several meanings"
            raise sheet.fault(name, text, cause, *_WAYS) from None
    short = [text for text, moment in moments.items() if _has_short_year(text, form, moment)]
    first_year = known.first_year or _first_year({moments[text].year % 100 for text in short})
    for text in short:
        year = first_year + (moments[text].year - first_year) % 100
        with suppress(ValueError):  # the 29th of February shows that 00 is not 1900
            moments[text] = moments[text].replace(year=year)
    return order, moments


def _has_short_year(text: str, form: str, moment: datetime) -> bool:
    if re.search(rf"(?<!\d){moment.year:04}", text):
        return False
    return bool(re.search("%[yx]", form)) if form else not _TIME_ALONE.fullmatch(text)


def _examples_by_zone(moments: dict[str, datetime]) -> dict[bool, str]:
    """Find the first time with a zone, and the first without. A bare day needs no zone."""
    examples: dict[bool, str] = {}
    for text, moment in moments.items():
        if moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() % DAY:
            examples.setdefault(moment.tzinfo is not None, text)
    return examples


def _moment(text: str, form: str, order: str) -> datetime:
    if form:
        # strptime would know only this machine's own zone.
        written = _NAMED_ZONE.sub(_as_offset, text) if "%Z" in form else text
        with suppress(ValueError):
            return datetime.strptime(written, form.replace("%Z", "%z"))
    if text[4:5] == "-":  # ISO 8601 has one meaning, whatever the format is
        with suppress(ValueError):
            return datetime.fromisoformat(_with_time_before_offset(text))
    if form or not is_date(text):
        raise ValueError
    tidy = _tidied(_with_year_first(text, order))
    moment: datetime = _READER.parse(tidy, _DEFAULTS[0], tzinfos=_offset)
    if not _CLEAR_ORDER.search(tidy):
        swapped = _READER.parse(tidy, _DEFAULTS[0], tzinfos=_offset, dayfirst=True)
        if swapped != moment:
            raise ValueError
    return moment


def _with_year_first(text: str, order: str) -> str:
    """Write a date of three numbers as ISO 8601 does, so that dateutil has nothing to guess."""
    found = _date_of_numbers(text)
    if not found:
        return text
    first, _, second, last = found.groups()
    year, month, day = {"d": (last, second, first), "y": (first, second, last)}.get(
        order[:1], (last, first, second)
    )
    if not 0 < int(month) <= 12:
        raise ValueError
    iso = f"{_Calendar().convertyear(int(year), len(year) > 2):04}-{month:0>2}-{day:0>2}"
    return f"{text[: found.start()]} {iso} {text[found.end() :].lstrip(':T')}"


def _date_of_numbers(text: str) -> re.Match[str] | None:
    """Find a date such as 3/4/21 anywhere in a cell. A time such as 10.30.15 may be beside it."""
    if _CLEAR_ORDER.search(_THREE_NUMBERS.sub(" ", text) if text[:1].isdigit() else text):
        return None
    return max(
        _THREE_NUMBERS.finditer(text), key=lambda each: (len(each[4]), each[2] != "."), default=None
    )


def _tidied(text: str) -> str:
    """Mend what dateutil misreads: zones, a colon after the year, and a bare month."""
    text = _NAMED_ZONE.sub(_as_offset, _NAME_AFTER_OFFSET.sub(r"\1", text))
    text = re.sub(r"(/\d{4}):(?=\d\d:)", r"\1 ", _with_time_before_offset(text))
    return re.sub(r"^(\d{4})([-/])(\d\d)$", r"\1\2\3\g<2>01", text)


def _with_time_before_offset(text: str) -> str:
    """Put midnight between a day and its zone, whose offset would be taken for the time."""
    found = re.fullmatch(r"(?i)([^:]*\S)(?: +(?=-)| *(?=\+))([-+]\d\d:?\d\d)", text)
    if not found or re.search(r"(?i)\d ?[ap]\.?m|\dT\d| \d{6}$|\d\.\d\d$(?<= ..\...)", found[1]):
        return text
    return f"{found[1]} 00:00{found[2]}"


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
    """Put years of two digits into the past, except those that run on from it into the future.

    The hundred years end where six in a row are unused, so that no run of years is torn apart.
    """
    today = date.today().year
    for last in range(today + _YEARS_AHEAD, 2000, -1):
        if not any(year % 100 in years for year in range(last - 2, last + 4)):
            return last - 99
    return today - 99


def _order(sheet: Sheet, name: str, known: str) -> str:
    """Find the one order that fits all dates. The `known` one decides where several do."""
    own = _three_numbers(sheet, name)
    if not own:
        return ""
    in_file = sheet.survey(("order", name), lambda part: _three_numbers(part, name), own)
    dates = set[_Numbers]().union(*in_file)
    orders = _possible_orders(dates)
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
    if not orders:
        cause = "is in a column whose dates fit no one order of day, month and year"
        raise sheet.fault(name, next(iter(own.values())), cause, *_WAYS)
    return ""


def _three_numbers(sheet: Sheet, name: str) -> dict[_Numbers, str]:
    """Find the dates such as 3/4/21, each with the first cell that has it."""
    dates: dict[_Numbers, str] = {}
    for each in filter(None, map(_date_of_numbers, sheet.distinct(name).values)):
        dates.setdefault((each[1], each[2][0], each[3], each[4]), each.string)
    return dates


def _possible_orders(dates: set[_Numbers]) -> list[str]:
    firsts, seconds, lasts = ({int(each[at]) for each in dates} for at in (0, 2, 3))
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
