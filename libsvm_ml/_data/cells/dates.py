"""Dates and times, as seconds since 1970. One with a time zone is taken in UTC."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timezone

import numpy as np
import pyarrow as pa
from dateutil import parser

from ..._utils.arrays import Array
from ..encoding.date import Date
from .numbers import seconds_in
from .sheet import Sheet
from .spellings import GAPS

_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}[-/](0\d|1[012])|\d\d?([-/]|\. ?)\d\d?([-/]|\. ?)(\d\d){1,2}"
    rf"|\d\d?(st|nd|rd|th|\.)?[- /]?{_MONTH}[- ,/]*(\d\d){{1,2}}"
    rf"|{_MONTH}[- ](\d\d?(st|nd|rd|th)?,?[- ])?\d{{4}}"
)
_TIME = r"([01]?\d|2[0-3]):\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d(:?\d\d)?)?"
DATE = re.compile(
    rf"(?i)((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_DAY})((t|,? +){_TIME})?|{_TIME}"
)
_DAY_AND_MONTH = re.compile(r"(?:[A-Za-z]+,? )?(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d+)")
_WAYS = "date", "categorical", "ignore"  # out of a refusal
_SECONDS_A_DAY = 86_400
_EPOCH = datetime(1970, 1, 1)


class _Calendar(parser.parserinfo):  # type: ignore[misc]
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """As strptime does; dateutil's own choice would move with today's date."""
        return year if year > 99 or century_specified else year + (1900 if year > 68 else 2000)


def is_temporal(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind))


def dates_in(sheet: Sheet, wanted: Date, allows_mixed_zones: bool) -> tuple[Date, Array]:
    """`wanted` has the user's format, or the order that the training data showed."""
    name, column = wanted.name, sheet.table[wanted.name]
    if pa.types.is_timestamp(column.type):
        times = seconds_in(column)
        has_zone = column.type.tz is not None if np.nansum(times % _SECONDS_A_DAY) else None
        return Date(name, format=wanted.format, has_zone=has_zone), times
    cells = sheet.distinct(name)
    filled = [value for value in cells.values if value not in GAPS]
    order = "" if wanted.format else _order(sheet, name, filled, wanted.order)
    seconds, reader = dict.fromkeys(GAPS, np.nan), parser.parser(_Calendar())
    examples: dict[bool, str] = {}  # of a time with a zone, and of one without
    for text in filled:
        try:
            moment = _moment(text, wanted.format, order, reader)
        except (ValueError, OverflowError):
            cause = f"is no date of the form {wanted.format}" if wanted.format else "is no date"
            raise sheet.fault(name, text, cause, *_WAYS) from None
        seconds[text] = moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
        if seconds[text] % _SECONDS_A_DAY:  # a bare day needs no zone
            examples.setdefault(moment.tzinfo is not None, text)
    if len(examples) > 1 and not allows_mixed_zones:
        cause = f"has no time zone, but {examples[True]!r} has one; write them alike"
        raise sheet.fault(name, examples[False], cause, "ignore")
    has_zone = next(iter(examples)) if len(examples) == 1 else None
    found = Date(name, format=wanted.format, order=order, has_zone=has_zone)
    return found, cells.by_row(map(seconds.get, cells.values))


def _moment(text: str, form: str, order: str, reader: parser.parser) -> datetime:
    with suppress(ValueError):
        if form:
            return datetime.strptime(text, form)
    with suppress(ValueError):
        if text[4:5] == "-":  # ISO 8601 has one meaning, whatever the format is
            return datetime.fromisoformat(text)
    if form or not DATE.fullmatch(text):
        raise ValueError
    is_day_first = order.startswith("d") and bool(_DAY_AND_MONTH.match(text))
    if re.fullmatch(r"\d{4}[-/]\d\d", text):
        text += text[4] + "01"
    moment: datetime = reader.parse(text, default=_EPOCH, dayfirst=is_day_first, yearfirst=False)
    return moment


def _order(sheet: Sheet, name: str, texts: list[str], known: str) -> str:
    """Such as "d.m" or "m/d", from the days above 12. Another separator is another habit."""
    proofs, doubtful = list[str](), None
    for parts in filter(None, map(_DAY_AND_MONTH.match, texts)):
        first, separator, second = int(parts[1]), parts[2], int(parts[3])
        if separator == "-" and len(parts[4]) == 2:
            raise sheet.fault(name, parts.string, "could start with its year or its day", *_WAYS)
        if max(first, second) > 12:
            proofs.append(separator.join("dm" if first > 12 else "md"))
        elif first != second:
            doubtful = doubtful or parts
    orders = proofs or [known] * bool(known and (not doubtful or doubtful[2] == known[1]))
    if doubtful and len({order[0] for order in orders}) != 1:
        cause = "has a day and a month that could be swapped"
        raise sheet.fault(name, doubtful.string, cause, *_WAYS)
    return orders[0] if orders else ""
