"""Putting the model calls that an app's own Runnable makes into the ledger. A graph's gate sees only Forelook's own."""

from typing import Any

from langchain_core.runnables import Runnable

from ..core.budget import Bill
from ..core.reservations import Quote, Reservation
from ..runtime.inner_calls import InnerCalls
from ..runtime.jobs import Allowance
from .ledger import Ledger, Stopped


class RunnableStopped(BaseException):
    """`Stopped`, on its way out through an app's Runnable. It is no `Exception`, so that retries let it pass."""


class _LedgerAllowance(Allowance):
    def __init__(self, ledger: Ledger, run: str) -> None:
        self._ledger, self._run = ledger, run
        self.needs_bounds = ledger.meter.caps_tokens

    async def reserve(self, quote: Quote) -> Reservation:
        try:
            return await self._ledger.begin_call(self._run, quote)
        except Stopped:
            raise RunnableStopped from None

    async def settle(self, reservation: Reservation, bill: Bill | None, *, lost: bool = False) -> None:
        self._ledger.end_call(self._run, "agent", reservation, {"bill": bill}, lost=lost)


def counted(runnable: Runnable[Any, Any], ledger: Ledger, run: str) -> Runnable[Any, Any]:
    return runnable.with_config(callbacks=[InnerCalls(_LedgerAllowance(ledger, run))])
