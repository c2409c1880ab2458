"""The total budget.

A run is never told how much of it is left, since a run that knows plans differently: a search narrows, and an agent
skips its lesson. It is interrupted at the first call that does not fit, and later goes on from its checkpoint.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ..core.budget import Meter, Usage, no_usage, plus
from ..environments.puzzle import is_refusal
from ..models.reply import Reply
from ..runtime.jobs import Allowance, Job
from .journal import Journal, Record

_ROLES = {"score": "judge", "diversity": "judge", "direction": "judge", "host": "host", "keys": "host"}
"""Who makes each kind of call. Any other kind is the agent's."""


class Stopped(Exception):
    """The evaluation is stopping. The run is neither a success nor a failure, and can be continued."""


class Tally:
    """What a ledger's records add up to."""

    def __init__(self, records: Iterable[Record], prices: Mapping[str, list[float]]) -> None:
        self._prices = prices
        self.usage = no_usage(prices)
        self.usage_of = defaultdict[str, Usage](lambda: no_usage(prices))
        self.refusals_of = defaultdict[str, Counter[str]](Counter)
        self.open = 0
        """Calls that began and never ended. After a kill they may have been answered, and so paid for."""
        self.seconds = 0.0
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self.open += 1 if record["event"] == "start" else -1
        self.seconds = max(self.seconds, record["seconds"])
        if bill := record.get("bill"):
            self.usage = plus(self.usage, bill, self._prices)
            self.usage_of[record["run"]] = plus(self.usage_of[record["run"]], bill, self._prices)
        if record.get("refused"):
            self.refusals_of[record["run"]][record["role"]] += 1


class Ledger:
    """Grants calls one at a time. Each is written down before it is sent, so that no kill can hide one."""

    def __init__(self, journal: Journal, settings: Mapping[str, Any]) -> None:
        self.tally = Tally(journal.records, settings["prices"])
        self.stopped = False
        self._journal, self._lock = journal, threading.Lock()
        self._unended: Counter[str] = Counter()
        self._meter = Meter(settings, self.tally.usage, self.tally.seconds)

    async def spend(self, run: str, job: Job, allowance: Allowance) -> Reply:
        self.begin_call(run)
        facts: Record = {}
        try:
            reply: Reply = await job.work(allowance)
            facts = {"bill": reply.get("bill"), "refused": is_refusal(reply)}
            return reply
        finally:
            self.end_call(run, _ROLES.get(job.kind, "agent"), facts)

    def begin_call(self, run: str) -> None:
        """Raises `Stopped` if the budget does not allow one more call."""
        with self._lock:
            self._meter.usage = self.tally.usage
            if self.stopped or not self._meter.affordable() or self._meter.calls_left() <= self.tally.open:
                self.stopped = True
                raise Stopped
            self._note({"event": "start", "run": run})
            self._unended[run] += 1

    def end_call(self, run: str, role: str, facts: Record) -> None:
        with self._lock:
            self._note({"event": "end", "run": run, "role": role, **facts})
            self._unended[run] -= 1

    def end_run(self, run: str) -> None:
        """Give back the calls that were granted to a Runnable here, and that its arm's own budget then refused."""
        while self._unended[run]:
            self.end_call(run, "agent", {})

    def _note(self, record: Record) -> None:
        record["seconds"] = round(self._meter.seconds, 3)
        self._journal.append(record)
        self.tally.add(record)
