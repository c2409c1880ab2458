"""One request to one model, retried until it is answered or plainly never will be."""

import asyncio
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable, ensure_config

from ..core.errors import ModelError, UsageError, describe, redact
from ..core.limits import RESPONSE_BYTES
from ..runtime.waiting import Call, Flow, pause
from . import clients
from .dialects import Dialect, dialect_of, request_options, speaks_openai
from .faults import ADVICE, Fault, classify, retry_after
from .reply import Reply, reply_from

_LONGEST_WAIT = 120.0
_ROLES: dict[str, type[BaseMessage]] = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
# Keeps raw JSON out of LangGraph's `messages` stream, which chat clients show.
_TAG = "nostream"


@dataclass(frozen=True)
class Request:
    kind: str
    messages: list[tuple[str, str]]
    schema: dict[str, Any] | None = None
    logprobs: bool = False


class Model:
    """A model with its connection settings. A name or a LangChain chat model will do wherever this is taken."""

    def __init__(
        self,
        model: "str | clients.Chat",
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
        self.name = model if isinstance(model, str) else _name_of(model)
        self._given = None if isinstance(model, str) else model
        self._clients: dict[asyncio.AbstractEventLoop | None, clients.Chat] = {}
        self._base_url, self._retries, self._window = base_url, retries, window or _window_of(model)
        own = getattr(model, "request_timeout", None) or getattr(model, "default_request_timeout", None)
        # Requests queue for the local model, and a CPU is slow.
        usual = 1800.0 if isinstance(model, str) and clients.is_local(self.name) else 180.0
        self._timeout = timeout or (own if isinstance(own, int | float) else usual)
        self._lock = threading.Lock()
        self._has_answered = False

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    def _client(self) -> Flow[clients.Chat]:
        """An async client's connections belong to one event loop, so each loop gets a client of its own."""
        if self._given is not None:
            return self._given
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        chat: clients.Chat = self._clients.get(loop) or (yield Call(partial(self._connect, loop)))
        return chat

    def _connect(self, loop: asyncio.AbstractEventLoop | None) -> clients.Chat:
        with self._lock:
            if loop not in self._clients:
                chat, window = clients.connect(self.name, self._base_url, self._timeout, on_loop=loop is not None)
                self._window = self._window or window or _window_of(chat)
                live = {other: kept for other, kept in self._clients.items() if not (other and other.is_closed())}
                self._clients = {**live, loop: chat}
            return self._clients[loop]

    def _send(self, request: Request, seconds_left: float) -> Flow[Reply | None]:
        """None if the budget's time ran out before a retry."""
        deadline = time.monotonic() + seconds_left
        chat = yield from self._client()
        dialect = dialect_of(chat) if speaks_openai(chat) else Dialect({"logprobs", "response_format"})
        wanted = ["logprobs"] * request.logprobs + ["response_format"] * bool(request.schema)
        left_out: list[str] = []
        faults: Counter[Fault] = Counter()
        while True:
            sent = [option for option in wanted if option not in dialect.refused and option not in left_out]
            try:
                reply = yield from self._try(chat, request, sent)
            except Exception as raised:
                error = raised
            else:
                dialect.learn(sent, left_out)
                self._has_answered = True
                return reply
            fault = classify(error)
            if fault is Fault.TOO_LONG:
                return Reply(too_long=True, problem=f"The prompt is too long for {self.name}.")
            if fault is Fault.OVERSIZED:
                bill = reply_from(None, self.name, request.messages)["bill"]
                return Reply(problem=f"The response was larger than the limit of {RESPONSE_BYTES:,} bytes.", bill=bill)
            if fault is Fault.FILTERED:
                return Reply(problem="The request was stopped by a content filter.")
            if option := dialect.suspect(sent, fault, error):
                left_out.append(option)
                continue
            faults[fault] += 1
            wait = self._wait(fault, faults, retry_after(error))
            if wait is None:
                raise self._failure(chat, fault, error) from None
            if time.monotonic() + wait >= deadline:
                yield pause(max(0.0, deadline - time.monotonic()))
                return None
            yield pause(wait)

    def _try(self, chat: Any, request: Request, sent: list[str]) -> Flow[Reply]:
        messages = [(_turn if len(text) < 10_000 else _turn.__wrapped__)(role, text) for role, text in request.messages]
        config = ensure_config()
        config["tags"], config["run_name"] = [*config.get("tags", ()), _TAG], request.kind
        message, usage = None, None
        try:
            if speaks_openai(chat):
                # `invoke` raises on empty `choices` and loses their usage; `generate` does not.
                options = {key: config.get(key) for key in ("callbacks", "tags", "metadata", "run_name")}
                asked = request_options(chat, sent, request.kind, request.schema)
                asked["extra_body"] |= clients.sampling(self.name, request.kind) if self._given is None else {}
                options.update(asked, timeout=self._timeout)
                result = yield Call(*(partial(way, [messages], **options) for way in (chat.generate, chat.agenerate)))  # type: ignore[arg-type]
                usage = (result.llm_output or {}).get("token_usage")
                message = next((generation.message for generation in result.generations[0]), None)
            else:
                # LangChain would run a sync-only model on the loop's small shared pool.
                sync_only = getattr(type(chat), "_agenerate", None) is BaseChatModel._agenerate
                ainvoke = None if sync_only else partial(chat.ainvoke, messages, config)
                message = yield Call(partial(chat.invoke, messages, config), ainvoke, self._timeout)
        except (KeyError, TypeError) as error:
            if "'choices'" not in str(error):
                raise
        if isinstance(message, str):
            message = AIMessage(message)
        if not isinstance(message, AIMessage | None):
            raise TypeError(f"it returned {type(message).__name__} where a chat model returns a message")
        return reply_from(message, self.name, request.messages, usage)

    def _wait(self, fault: Fault, faults: Counter[Fault], asked: float) -> float | None:
        """How long to wait before the next try, or None to give up."""
        # A server that has never answered is more likely a wrong address than an outage.
        most = {Fault.HANG: 4, Fault.UNREACHABLE: self._retries if self._has_answered else 3}
        passing = fault in (Fault.RATE_LIMIT, Fault.SERVER, Fault.DROPPED, *most)
        if not passing or faults.total() > self._retries or faults[fault] > most.get(fault, self._retries):
            return None
        longest = 30.0 if fault is Fault.RATE_LIMIT and not asked else 5.0
        backoff = min(longest, 0.1 * 2.0 ** min(faults.total() - 1, 10)) * random.uniform(0.5, 1)
        return None if asked > _LONGEST_WAIT else max(asked, backoff)

    def _failure(self, chat: Any, fault: Fault, error: BaseException) -> ModelError:
        values = getattr(chat, "__dict__", {}).values()
        secrets = [value.get_secret_value() for value in values if hasattr(value, "get_secret_value")]
        address = getattr(chat, "openai_api_base", None)
        where = f" at {redact(address)}" if address else ""
        failure = ModelError(f"The model {self.name}{where} {ADVICE[fault]}. ({describe(error, *secrets)[:300]})")
        failure._fault = fault
        return failure


@lru_cache(maxsize=256)
def _turn(role: str, text: str) -> BaseMessage:
    """An agent sends most of its messages again at every step, and they are slow to make."""
    return _ROLES[role](content=text)


def _window_of(chat: object) -> int | None:
    window: int | None = (getattr(chat, "profile", None) or {}).get("max_input_tokens")
    return window


def _name_of(chat: Any) -> str:
    inner = getattr(chat, "bound", None) or getattr(chat, "runnable", chat)
    names = (getattr(inner, field, None) for field in ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str)), type(inner).__name__)


ModelLike = str | Model | clients.Chat


def is_model(value: object) -> bool:
    return isinstance(value, str | Model | Runnable)


def as_model(model: Any) -> Model:
    return model if isinstance(model, Model) else Model(model)
