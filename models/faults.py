"""Telling apart the ways in which a request fails, whichever provider's client raised the error."""

import re
import time
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from langchain_core import exceptions as standard

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|prompt is too long|input is too long|maximum model length|input token count"
)
_FILTERED = re.compile(r"content_filter|content_policy|content management policy|content exists risk")
_BAD_CALL = re.compile(r"tool_use_failed|error parsing tool call|failed to parse tool call")
_NO_CREDIT = re.compile(r"insufficient[ _](?:quota|balance)|credit balance")


class Oversized(Exception):
    """A response was abandoned because of its size."""


class Fault(Enum):
    OVERSIZED = auto()
    TOO_LONG = auto()
    FILTERED = auto()
    BAD_CALL = auto()
    KEY = auto()
    CREDIT = auto()
    UNKNOWN_MODEL = auto()
    INVALID = auto()
    RATE_LIMIT = auto()
    SERVER = auto()
    UNREACHABLE = auto()
    DROPPED = auto()
    HANG = auto()
    OTHER = auto()


_BY_STATUS = {
    400: Fault.INVALID,
    401: Fault.KEY,
    402: Fault.CREDIT,
    403: Fault.KEY,
    404: Fault.UNKNOWN_MODEL,
    408: Fault.SERVER,
    409: Fault.SERVER,
    413: Fault.TOO_LONG,
    422: Fault.INVALID,
    429: Fault.RATE_LIMIT,
}
# Clients share no base class for these, so they are known by the names of the error's classes and its causes'.
_BY_NAME = (
    (re.compile(Oversized.__name__), Fault.OVERSIZED),
    (re.compile("ConnectError|ConnectTimeout|ConnectionRefused|gaierror"), Fault.UNREACHABLE),
    (re.compile("Timeout"), Fault.HANG),
    (re.compile("Connection|ProtocolError|ReadError|WriteError|JSONDecodeError"), Fault.DROPPED),
)


def wording(error: BaseException) -> str:
    """A client's message may leave out the code and the parameter that the server's body names."""
    return f"{str(error)[:4000]} {str(getattr(error, 'body', ''))[:4000]}"


def classify(error: BaseException) -> Fault:
    message = wording(error).lower()
    status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    if _NO_CREDIT.search(message):
        return Fault.CREDIT
    if isinstance(error, standard.ContextOverflowError) or (status != 429 and _TOO_LONG.search(message)):
        return Fault.TOO_LONG
    if status == 400 and _FILTERED.search(message):
        return Fault.FILTERED
    if _BAD_CALL.search(message):
        return Fault.BAD_CALL
    if isinstance(status, int) and status >= 400:
        return _BY_STATUS.get(status, Fault.SERVER if status >= 500 else Fault.OTHER)
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and len(causes) < 8:
        causes.append(cause)
    names = " ".join(kind.__name__ for cause in causes for kind in type(cause).__mro__)
    for pattern, fault in _BY_NAME:
        if pattern.search(names):
            return fault
    # A gateway may report its upstream's failure in the body of a 200, which the OpenAI client raises as it is.
    in_body = isinstance(error, ValueError) and bool(error.args) and isinstance(error.args[0], dict)
    return Fault.SERVER if in_body or getattr(error, "is_retryable", False) else Fault.OTHER


def retry_after(error: BaseException) -> float:
    """The seconds that the server asked us to wait, or 0."""
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return max(0.0, float(milliseconds) / 1000)
        value = headers.get("retry-after", "0")
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time() if ":" in value else float(value))
    except ValueError:
        return 0.0


ADVICE = {
    Fault.KEY: "refused the API key. Check the key (OPENAI_API_KEY for openai: models)",
    Fault.CREDIT: "has no credit left. Add some",
    Fault.UNKNOWN_MODEL: "is unknown to the server. Check the model's name and the base URL",
    Fault.INVALID: "rejected the request. Check the model's settings",
    Fault.RATE_LIMIT: "is rate-limited. Wait or lower the concurrency",
    Fault.SERVER: "keeps failing on the server. Try again later",
    Fault.UNREACHABLE: "could not be reached. Check that the server is running and the base URL is right",
    Fault.DROPPED: "keeps dropping the connection. Check the server",
    Fault.HANG: "timed out. Check the server or raise the timeout",
    Fault.OTHER: "failed. Check the model and the base URL",
}
