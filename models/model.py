"""One request to one model, retried until it is answered or plainly never will be."""

import asyncio
import random
import threading
import time
from collections import Counter
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable

from ..core.budget import is_local
from ..core.errors import ModelError, UsageError, describe, redact
from ..core.limits import RESPONSE_BYTES
from ..runtime.jobs import Allowance, BudgetSpent
from ..runtime.waiting import Call, pause
from . import clients, local_tuning
from .dialects import SCHEMA, dialect_of, request_options, wanted_options
from .faults import ADVICE, Fault, classify, retry_after
from .reply import Reply, reply_from
from .request import Request
from .routes import Chat, Route, routes_of
from .sending import send_once

_LONGEST_WAIT = 120.0


class Model:
    """A model with its connection settings. A name or a LangChain chat model will do wherever this is taken."""

    def __init__(
        self,
        model: str | Chat,
        *,
        base_url: str | None = None,
        timeout: float | None = None,
        retries: int = 9,
        window: int | None = None,
    ) -> None:
        if isinstance(model, str):
            clients.check_name(model, base_url)
        elif not isinstance(model, Runnable):
            raise UsageError(f"A model is a name or a LangChain chat model, not {type(model).__name__}.")
        elif base_url:
            raise UsageError("base_url goes with a model's name. A LangChain chat model has its own.")
        for name, value, least in (("timeout", timeout, 1e-3), ("retries", retries, 0), ("window", window, 256)):
            if value is not None and not (isinstance(value, int | float) and least <= value < 1e9):
                raise UsageError(f"{name} should be a number of at least {least:g}, not {value!r}.")
        self._given = [] if isinstance(model, str) else routes_of(model)
        self._names = [model] if isinstance(model, str) else [route.name for route in self._given]
        """Of each model that may answer, fallbacks included."""
        self.name = self._names[0]
        self._is_small = isinstance(model, str) and is_local(model)
        """Whether it is the local model, which needs worked examples, and to be asked for one thing at a time."""
        first = self._given[0] if self._given else Route(None)
        self._connected: dict[asyncio.AbstractEventLoop | None, list[Route]] = {}
        self._base_url, self._retries = base_url, retries
        self._window: int | None = window or first.profile.get("max_input_tokens")
        own = getattr(first.chat, "request_timeout", None) or getattr(first.chat, "default_request_timeout", None)
        # Requests queue for the local model, and a CPU is slow.
        usual = 1800.0 if self._is_small else 180.0
        self._timeout = timeout or (own if isinstance(own, int | float) else usual)
        self._lock = threading.Lock()
        self._has_answered = False

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    async def _routes(self) -> list[Route]:
        """An async client's connections belong to one event loop, so each loop gets a client of its own."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        routes: list[Route] = self._given or self._connected.get(loop) or await Call(partial(self._connect, loop))
        return routes

    def _connect(self, loop: asyncio.AbstractEventLoop | None) -> list[Route]:
        with self._lock:
            if loop not in self._connected:
                chat, window = clients.connect(self.name, self._base_url, self._timeout, on_loop=loop is not None)
                route = Route(chat)
                self._window = self._window or window or route.profile.get("max_input_tokens")
                live = {other: kept for other, kept in self._connected.items() if not (other and other.is_closed())}
                self._connected = {**live, loop: [route]}
            return self._connected[loop]

    async def _profile(self) -> dict[str, bool]:
        """Whether every model that may answer is known for `tool_calling`, and for `structured_output`."""
        if self._is_small:
            from .local import calls_tools

            return {"tool_calling": calls_tools(self.name.partition(":")[2]), "structured_output": False}
        routes = await self._routes()
        known = {
            name: all(route.profile.get(name) for route in routes) for name in ("tool_calling", "structured_output")
        }
        return {**known, "tool_calling": known["tool_calling"] and all(route.can_bind_tools for route in routes)}

    async def _send(self, request: Request, allowance: Allowance) -> Reply:
        """Raises `BudgetSpent` if the budget's time runs out before a retry."""
        deadline = time.monotonic() + allowance.seconds_left()
        routes = await self._routes()
        faults: Counter[Fault] = Counter()
        while True:
            errors: list[Exception] = []
            for name, route in zip(self._names, routes, strict=True):
                try:
                    return await self._send_by(name, route.with_tools(request.tools), request)
                except Exception as raised:
                    errors.append(raised)
                    if not isinstance(raised, route.falls_back_on):
                        break
            error, fault = errors[0], classify(errors[0])
            if unusable := self._as_reply(fault, request):
                return unusable
            faults[fault] += 1
            wait = self._wait(fault, faults, error, routes[0])
            if wait is None:
                raise self._failure(routes, fault, error, request) from None
            if time.monotonic() + wait >= deadline:
                await pause(max(0.0, deadline - time.monotonic()))
                raise BudgetSpent
            await pause(wait)

    async def _send_by(self, name: str, route: Route, request: Request) -> Reply:
        """Try one route, leaving out any optional part of the request that it refuses."""
        dialect, wanted = dialect_of(route, request), wanted_options(route, request)
        left_out: list[str] = []
        while True:
            sent = [option for option in wanted if option not in dialect.refused and option not in left_out]
            options = request_options(route, request, sent)
            if self._is_small:
                options["extra_body"] |= local_tuning.sampling(name, request)
            # llama.cpp enforces a schema without showing it to the model.
            messages = request.messages(schema_shown=SCHEMA in sent and not self._is_small)
            try:
                reply = await send_once(route, name, request, messages, options, self._timeout)
            except Exception as error:
                if not (option := dialect.suspect(sent, classify(error), error)):
                    raise
                left_out.append(option)
            else:
                dialect.learn(sent, left_out)
                self._has_answered = True
                return reply

    def _as_reply(self, fault: Fault, request: Request) -> Reply | None:
        """Some failures concern this one request, and so must not end the run."""
        if fault is Fault.TOO_LONG:
            return Reply(too_long=True, problem=f"The prompt is too long for {self.name}.")
        if fault is Fault.OVERSIZED:
            bill = reply_from(None, self.name, request.messages())["bill"]
            return Reply(problem=f"The response was larger than the limit of {RESPONSE_BYTES:,} bytes.", bill=bill)
        if fault is Fault.BAD_CALL:
            bill = reply_from(None, self.name, request.messages())["bill"]
            return Reply(problem="The server could not read your tool call.", bill=bill)
        if fault is Fault.FILTERED:
            return Reply(problem="The request was stopped by a content filter.")
        return None

    def _wait(self, fault: Fault, faults: Counter[Fault], error: Exception, route: Route) -> float | None:
        """How long to wait before the next try, or None to give up."""
        # A server that has never answered is more likely a wrong address than an outage.
        most = {Fault.HANG: 4, Fault.UNREACHABLE: self._retries if self._has_answered else 3}
        passing = fault in (Fault.RATE_LIMIT, Fault.SERVER, Fault.DROPPED, *most)
        by_us = passing and faults.total() <= self._retries and faults[fault] <= most.get(fault, self._retries)
        by_app = route.would_retry(error) and faults.total() <= route.retries
        if not (by_us or by_app) or (asked := retry_after(error)) > _LONGEST_WAIT:
            return None
        longest = 30.0 if fault is Fault.RATE_LIMIT and not asked else 5.0
        return max(asked, min(longest, 0.1 * 2.0 ** min(faults.total() - 1, 10)) * random.uniform(0.5, 1))

    def _failure(self, routes: list[Route], fault: Fault, error: BaseException, request: Request) -> ModelError:
        values = [value for route in routes for value in getattr(route.chat, "__dict__", {}).values()]
        secrets = [value.get_secret_value() for value in values if hasattr(value, "get_secret_value")]
        where = f" at {redact(routes[0].address)}" if routes[0].address else ""
        detail = request.in_errors or describe(error, *secrets)[:300]
        failure = ModelError(f"The model {self.name}{where} {ADVICE[fault]}. ({detail})")
        failure._fault = fault
        return failure


ModelLike = str | Model | Chat


def is_model(value: object) -> bool:
    return isinstance(value, str | Model | Runnable)


def as_model(model: Any) -> Model:
    return model if isinstance(model, Model) else Model(model)
