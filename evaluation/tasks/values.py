"""When two written values are the same."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal

_WIDTHS = re.compile("[\uff01-\uffee]+")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_LOOKALIKES = str.maketrans("‘’“”−", "''\"\"-")
_CJK = "[\u3001-\u30ff\u3400-\u9fff]"
_CJK_SPACE = re.compile(f" (?={_CJK})|(?<={_CJK}) ")
_WRAPPED = re.compile(r"""(\*\*|["'`])((?:(?!\1).)+)\1""")
# With a leading zero, as in 007, it is a code and not a number.
_NUMBER = re.compile(
    r"[+-]?(?:(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,2}(?: \d{3})+)(?:\.\d+)?|\.\d+)(?:e[+-]?\d{1,3})?",
    re.ASCII,
)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: at for at, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_DAY_IN_MS = 86_400_000
_YEAR_LAST = r"(?P<{}>\d\d?)[-/.](?P<{}>\d\d?)[-/.](?P<year>\d{{4}})"
_DATES = [
    re.compile(r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?"),
    re.compile(_YEAR_LAST.format("day", "month")),
    re.compile(_YEAR_LAST.format("month", "day")),
    re.compile(r"(?P<day>\d\d?)(?:st|nd|rd|th)?[ -](?P<month>[a-z]+)\.?,?[ -](?P<year>\d{4})"),
    re.compile(r"(?P<month>[a-z]+)\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})"),
]


def fold(text: str) -> str:
    """A text without its differences of case, character width, quote style and white space."""
    # Not NFKC throughout, which would make 2² into 22.
    text = _WIDTHS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), _INVISIBLE.sub("", text))
    return _CJK_SPACE.sub("", " ".join(unicodedata.normalize("NFC", text.casefold()).translate(_LOOKALIKES).split()))


def dates(text: str) -> list[date]:
    """The days that a text may name: two for 01/02/2024."""
    days = set()
    for found in filter(None, (shape.fullmatch(text) for shape in _DATES)):
        with suppress(ValueError):
            days.add(date(int(found["year"]), _MONTHS.get(found["month"]) or int(found["month"]), int(found["day"])))
    return sorted(days)


def day_of_serial(number: Decimal) -> date | None:
    """The day that a number names where a spreadsheet has dropped a date's format, or a data frame wrote it as JSON."""
    if 60 < number < 2_958_466 and number % 1 == 0:  # Before 61, spreadsheets disagree about the day.
        return date(1899, 12, 30) + timedelta(int(number))
    if _DAY_IN_MS <= abs(number) < 10**13 and number % _DAY_IN_MS == 0:
        return date(1970, 1, 1) + timedelta(milliseconds=int(number))
    return None


def moment_of_serial(number: Decimal) -> list[str]:
    """The ways to write the day and the time that a serial with a fraction names."""
    if not 60 < number < 2_958_465:
        return []
    moment = datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))
    units = ["seconds", *["minutes"] * (moment.second == 0)]
    return [moment.isoformat(between, unit) for between in " T" for unit in units]


def _without_stop(text: str) -> str:
    return text[:-1].rstrip() if len(text) > 1 and text[-1] in ".。" else text


def comparable(text: str) -> str | Decimal | date:
    """A value that is equal for equal answers: a number, a day, or else folded text without quotes or a full stop."""
    text = _without_stop(fold(text))
    if wrapped := _WRAPPED.fullmatch(text):
        text = _without_stop(wrapped[2].strip())
    if _NUMBER.fullmatch(text):
        return Decimal(re.sub("[, ]", "", text))
    text = re.sub(" ?, ?", ", ", text)
    return days[0] if len(days := dates(text)) == 1 else text
