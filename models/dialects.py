"""The optional parts of a request in each provider's form, and the memory of which model refused which."""

import re
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import ensure_config

from ..core.text import to_json
from .faults import Fault, wording
from .request import Request
from .routes import Route
from .streaming import is_listened_to

LOGPROBS, SCHEMA, STREAM = "logprobs", "schema", "stream"
_MENTIONS = {
    STREAM: re.compile(r"\bstream", re.IGNORECASE),
    LOGPROBS: re.compile(r"logprob", re.IGNORECASE),
    SCHEMA: re.compile(r"response.format|output.(?:config|format)|schema|grammar|structured.output|guided", re.I),
}


@dataclass
class Dialect:
    refused: set[str] = field(default_factory=set)
    accepted: set[str] = field(default_factory=set)

    def suspect(self, sent: list[str], fault: Fault, error: BaseException) -> str | None:
        """The option to leave out next, if one may have caused a failure."""
        if fault not in (Fault.INVALID, Fault.KEY, Fault.SERVER, Fault.UNKNOWN_MODEL):
            return None
        if named := [option for option in sent if _MENTIONS[option].search(wording(error))]:
            return named[0]
        sent = [option for option in sent if option != STREAM]  # A refusal to stream says so.
        untried = [option for option in sent if option not in self.accepted]
        return (untried or sent)[0] if sent and fault is Fault.INVALID else None

    def learn(self, sent: list[str], left_out: list[str]) -> None:
        """Record a request that worked. Only the last option left out is known to have stood in its way."""
        self.accepted.update(sent)
        self.refused.update(left_out[-1:])


_dialects: dict[tuple[str, str, str], Dialect] = {}


def dialect_of(route: Route, request: Request) -> Dialect:
    """A server may refuse an app's schema and take Forelook's, so each app's schema is remembered apart."""
    schema = to_json(request.schema) if request.schema_in_words else ""
    return _dialects.setdefault((route.address or type(route.chat).__name__, route.name, schema), Dialect())


def wanted_options(route: Route, request: Request) -> list[str]:
    """The optional parts that a request could use and that this route's client can send."""
    stream = [STREAM] if request.show and is_listened_to(ensure_config()) else []
    if route.speaks_openai:
        return [LOGPROBS] * request.logprobs + [SCHEMA] * bool(request.schema) + stream
    return [SCHEMA] * bool(request.schema_in_words and _schema_options(route, request)) + stream


def request_options(route: Route, request: Request, sent: list[str]) -> dict[str, Any]:
    """The keywords for the route's client: the app's own, and those that ask for the optional parts."""
    if not route.speaks_openai:
        schema = _schema_options(route, request) if SCHEMA in sent else {}
        return {**route.options, **schema, **({"stream": True} if STREAM in sent else {})}
    # Given as `response_format`, a schema makes the client raise on a bad reply and lose its usage.
    body = dict(route.options.get("extra_body") or route.chat.extra_body or {})
    responses_api = route.chat._use_responses_api(route.options)
    if SCHEMA in sent and responses_api:
        body["text"] = {
            "format": {"type": "json_schema", "name": request.kind, "schema": request.schema, "strict": False}
        }
    elif SCHEMA in sent:
        body["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": request.kind, "schema": request.schema},
        }
    if LOGPROBS in sent and not responses_api:
        body.update(logprobs=True, top_logprobs=10)
    return {**route.options, "extra_body": body, "stream": STREAM in sent}


def _schema_options(route: Route, request: Request) -> dict[str, Any]:
    """The keywords that the provider's own `with_structured_output` would bind. Its parser is not used, since that
    raises on a bad reply and loses the usage."""
    if not isinstance(route.chat, BaseChatModel) or route.profile.get("structured_output") is False:
        return {}
    try:
        schema = {"title": request.kind, **(request.schema or {})}
        structured: Any = route.chat.with_structured_output(schema, method="json_schema")
        options = dict(structured.first.kwargs)
    except Exception:  # Each provider has its own way of saying that it cannot.
        return {}
    return {} if "tools" in options or options.keys() <= {"ls_structured_output_format"} else options
