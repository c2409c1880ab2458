"""What a run may spend, and the count of what it has."""

import math
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from typing_extensions import TypedDict

from .errors import UsageError
from .settings import Limits, checked, declared


@dataclass(frozen=True)
class Budget:
    """Limits for one run. `calls` is never exceeded. Once another limit is reached, no new call starts."""

    calls: int | None = 100
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    prices: Mapping[str, tuple[float, float]] | None = None
    """For each model's name, the price of a million input tokens and of a million output tokens."""

    def __post_init__(self) -> None:
        self.settings()

    def settings(self) -> dict[str, Any]:
        limits = {f"max_{name}": getattr(self, name) for name in ("calls", "tokens", "cost", "seconds")}
        prices = {name: _pair(name, price) for name, price in (self.prices or {}).items()}
        return {**checked(declared(Limits), limits), "prices": prices}


def _pair(model: str, price: Any) -> list[float]:
    numbers = isinstance(price, tuple | list) and all(isinstance(part, int | float) for part in price)
    if not numbers or len(price) != 2 or not all(0 <= part < math.inf for part in price):
        raise UsageError(f"The price of {model} must be (input, output) for a million tokens, not {price!r}.")
    return [float(part) for part in price]


def price_of(model: str, prices: Mapping[str, list[float]]) -> list[float] | None:
    """A price may be listed with or without the model's provider."""
    for listed, price in prices.items():
        if model in (listed, listed.partition(":")[2]) or listed == model.partition(":")[2]:
            return price
    return None


def is_local(model: str) -> bool:
    """Whether a name is that of a model on this machine, which needs no price."""
    return model.partition(":")[0] == "local"


def require_prices(settings: Mapping[str, Any], models: Iterable[str]) -> None:
    for model in models:
        if settings["max_cost"] is not None and not is_local(model) and price_of(model, settings["prices"]) is None:
            raise UsageError(
                f"A cost limit needs the price of {model} for a million tokens: "
                f"Budget(prices={{{model!r}: (INPUT, OUTPUT)}}), or --price {model}=INPUT,OUTPUT."
            )


class Usage(TypedDict):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class Bill(TypedDict):
    model: str
    input_tokens: int
    output_tokens: int
    estimated: bool


def no_usage(prices: Mapping[str, list[float]]) -> Usage:
    return Usage(calls=0, input_tokens=0, output_tokens=0, cost=0.0 if prices else None)


def plus(usage: Usage, bill: Bill, prices: Mapping[str, list[float]]) -> Usage:
    cost = usage["cost"]
    if price := price_of(bill["model"], prices):
        # Rounding each part makes the sum the same in whatever order the replies arrive.
        part = round((bill["input_tokens"] * price[0] + bill["output_tokens"] * price[1]) / 1e6, 10)
        cost = round((cost or 0.0) + part, 10)
    return Usage(
        calls=usage["calls"] + 1,
        input_tokens=usage["input_tokens"] + bill["input_tokens"],
        output_tokens=usage["output_tokens"] + bill["output_tokens"],
        cost=cost,
    )


class Meter:
    """A run's spending against its limits, shared by the calls of one node."""

    def __init__(self, settings: Mapping[str, Any], usage: Usage, seconds: float, *, running: bool = True) -> None:
        """A meter that is not `running` reads the same whenever it is asked."""
        self.usage = usage
        self._now = time.monotonic if running else lambda: 0.0
        self._settings = settings
        self._began = self._now() - seconds
        self._reserved = 0
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        return self._now() - self._began

    def catch_up(self, seconds: float) -> None:
        """Count the time that an earlier process had reached."""
        self._began = min(self._began, self._now() - seconds)

    def charge(self, bill: Bill) -> Usage:
        with self._lock:
            self.usage = plus(self.usage, bill, self._settings["prices"])
            return self.usage

    def reserve(self, keep: float) -> bool:
        """Set one call aside, if `keep` more would still be left. It is released once it is charged or has failed."""
        with self._lock:
            granted = self.calls_left() - self._reserved - keep >= 1
            self._reserved += granted
            return granted

    def release(self, calls: int) -> None:
        with self._lock:
            self._reserved -= calls

    def _left(self, limit: str, spent: float) -> float:
        most: float | None = self._settings.get(limit)
        return math.inf if most is None else most - spent

    def calls_left(self) -> float:
        return self._left("max_calls", self.usage["calls"])

    def seconds_left(self) -> float:
        return self._left("max_seconds", self.seconds)

    def affordable(self) -> float:
        """How many more calls may start, if they use as many tokens and as much money as the earlier ones did."""
        usage, calls = self.usage, self.calls_left()
        tokens = usage["input_tokens"] + usage["output_tokens"]
        for limit, spent in (("max_tokens", tokens), ("max_cost", usage["cost"] or 0.0)):
            left = self._left(limit, spent)
            if left <= 0:
                return 0
            if spent and left < math.inf:
                calls = min(calls, math.ceil(left * usage["calls"] / spent))
        return max(calls, 0) if self.seconds_left() > 0 else 0
