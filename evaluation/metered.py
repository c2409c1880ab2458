"""A model, a judge and an environment whose calls each need the ledger's consent."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ..core.records import Action, Attempt, Outcome
from ..environments.stepping import PlannedEnvironment
from ..judges.base import Judge, Ruling, Scene
from ..models.model import Model, Request
from ..models.reply import Reply
from ..runtime.jobs import Job, Plan, relayed
from ..runtime.waiting import Flow

T = TypeVar("T")

Spend = Callable[[str, Callable[[float], Flow[Any]], float], Flow[Reply | None]]
"""Makes one call of one run, given the caller's role, the work and the seconds that the run has left."""


def _metered(plan: Plan[T], spend: Spend, role: str) -> Plan[T]:
    def relay(jobs: list[Job]) -> Plan[list[Any]]:
        return (yield [replace(job, work=partial(spend, role, job.work)) if job.paid else job for job in jobs])

    return relayed(plan, relay)


class MeteredModel(Model):
    def __init__(self, model: Model, spend: Spend, role: str) -> None:
        self._model, self._spend, self._role = model, spend, role

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def _send(self, request: Request, seconds_left: float) -> Flow[Reply | None]:
        return self._spend(self._role, partial(self._model._send, request), seconds_left)


class MeteredJudge(Judge):
    def __init__(self, judge: Judge, spend: Spend) -> None:
        self.name, self.models, self.requirements = judge.name, judge.models, judge.requirements
        self._judge, self._spend = judge, spend

    def rule(self, attempt: Attempt, scene: Scene) -> Plan[Ruling]:
        return _metered(self._judge.rule(attempt, scene), self._spend, "judge")


class MeteredEnvironment(PlannedEnvironment):
    def __init__(self, env: PlannedEnvironment, spend: Spend) -> None:
        self.tools, self.can_branch, self.models = env.tools, env.can_branch, env.models
        self._env, self._spend = env, spend

    def reset(self, task: str) -> Outcome | Awaitable[Outcome]:
        return self._env.reset(task)

    def plan(self, snapshot: Any, action: Action) -> Plan[Outcome | None]:
        return _metered(self._env.plan(snapshot, action), self._spend, "host")

    def safe_to_repeat(self, action: Action) -> bool:
        return self._env.safe_to_repeat(action)

    def changed(self, before: Any, after: Any) -> bool:
        return self._env.changed(before, after)
