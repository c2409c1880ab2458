"""Lateral-thinking puzzles, with a model as the host."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ..core.errors import ModelError, UsageError
from ..core.records import Action, Outcome, ToolSpec
from ..core.text import clip, quoted, storable
from ..models import schemas
from ..models.ask import Unanswered, ask
from ..models.model import ModelLike, Request, as_model
from ..models.replies import Unreadable, read_object
from ..models.replies.reply import REFUSAL, scan
from ..models.reply import Reply
from ..prompts import Overrides, Prompts, paragraphs
from ..runtime.jobs import Job, Plan, relayed
from ..runtime.waiting import Flow
from .stepping import FINISH, PlannedEnvironment

T = TypeVar("T")

_VERSION = 1
_QUESTION_CHARS = 2000
_CHINESE = re.compile("[\u3400-\u9fff]")
# The player is only ever shown one of these, whatever the host wrote.
_SAID = {
    "en": {"yes": "Yes.", "no": "No.", "irrelevant": "Irrelevant.", None: "No answer. Ask something else."},
    "zh": {"yes": "是。", "no": "否。", "irrelevant": "无关。", None: "没有得到回答，请换一个问题。"},
}
_VERDICT = re.compile(
    r"[\W_]*(?:(?:answer|回答)\W+)?"
    r"(?:(?P<yes>yes|是的?|对)|(?P<no>no|否|不是的?|不对)|(?P<irrelevant>irrelevant|not relevant|无关|不相关))"
    r"(?![ /]*\w)",
    re.I,
)
_ANSWER = schemas.record(answer={"type": "string", "enum": ["yes", "no", "irrelevant"]})


def declines(text: str) -> bool:
    """Whether a text is a refusal. An apology that leads into a question or into JSON is not one."""
    return bool(REFUSAL.match(text)) and not re.search(r"[{?？]", text)


def is_refusal(reply: Reply) -> bool:
    return bool(re.search("refusal|content filter", reply.get("problem", ""))) or declines(reply.get("text", ""))


class Puzzle(PlannedEnvironment):
    """A story whose hidden `answer` the player works out by asking the `host` yes-or-no questions.

    The score is the share of `keys`, the answer's key points, that the questions established within `rounds`.
    """

    tools = (
        ToolSpec.taking("ask", "question", "Ask the host one question that yes, no or irrelevant can answer."),
        ToolSpec.taking(FINISH.name, "answer", "Give your whole explanation of the story, and end the game."),
    )
    can_branch = True

    def __init__(
        self,
        story: str,
        answer: str,
        keys: Sequence[str],
        *,
        host: ModelLike,
        rounds: int = 25,
        prompts: Overrides = None,
    ) -> None:
        if not isinstance(keys, list | tuple) or not keys:
            raise UsageError("A puzzle's keys are a list of texts, one for each key point of the answer.")
        if not all(isinstance(text, str) and text.strip() for text in (story, answer, *keys)):
            raise UsageError("A puzzle's story, its answer and each of its keys must be text that is not blank.")
        if type(rounds) is not int or rounds < 1:
            raise UsageError(f"rounds must be a whole number of at least 1, not {rounds!r}.")
        self.task = storable(story.strip())
        """The story, which is all that the player is told."""
        self.models = (as_model(host),) * 2
        self._answer, self._keys = storable(answer.strip()), [storable(key.strip()) for key in keys]
        self._rounds, self._prompts = rounds, Prompts(prompts)
        self._language = "zh" if len(_CHINESE.findall(story)) * 4 > len(self.task) else "en"
        self._name = hashlib.sha256(self.task.encode()).hexdigest()[:16]

    def reset(self, task: str) -> Outcome:
        rules = self._prompts(f"puzzle_rules_{self._language}", rounds=self._rounds)
        snapshot = {"version": _VERSION, "puzzle": self._name, "rounds": [], "reached": []}
        snapshot |= {"refusals": {"host": 0, "player": 0}}
        return Outcome(paragraphs("" if self.task in task else self.task, rules), snapshot)

    def score(self, snapshot: Any) -> float:
        """Keys reached over keys."""
        if not isinstance(snapshot, dict) or (snapshot.get("version"), snapshot.get("puzzle")) != (
            _VERSION,
            self._name,
        ):
            raise UsageError(f"This is not a version {_VERSION} snapshot of this puzzle. Give the run its own puzzle.")
        return len(snapshot["reached"]) / len(self._keys)

    def changed(self, before: Any, after: Any) -> bool:
        return bool(before["reached"] != after["reached"])

    def plan(self, snapshot: Any, action: Action) -> Plan[Outcome | None]:
        if self._is_over(snapshot):
            return Outcome(_SAID[self._language][None], snapshot, done=True, reward=self.score(snapshot))
        question = storable(clip(" ".join(action.text.split()), _QUESTION_CHARS))
        refusals, reached = Counter[str](snapshot["refusals"]), list(snapshot["reached"])
        known = {asked.casefold(): answer for asked, answer in snapshot["rounds"] if answer}
        answer = known.get(question.casefold())
        if declines(question):
            refusals["player"] += 1
        elif question and not answer:
            answer = yield from self._consult(self._hearing(question), _read_verdict, refusals)
            if answer in ("yes", "no"):
                left = [number for number in range(len(self._keys)) if number not in reached]
                request = self._scoring([*snapshot["rounds"], [question, answer]], left)
                found = yield from self._consult(request, partial(_read_reached, len(left)), refusals)
                reached = sorted({*reached, *(left[number - 1] for number in found or ())})
        rounds = [*snapshot["rounds"], [question, answer]]
        after = {**snapshot, "rounds": rounds, "reached": reached, "refusals": dict(refusals)}
        done = action.tool == FINISH.name or self._is_over(after)
        # A reward before the end would tell a search's judge which questions had hit a key.
        return Outcome(_SAID[self._language][answer], after, done=done, reward=self.score(after) if done else None)

    def _is_over(self, snapshot: Any) -> bool:
        return self.score(snapshot) == 1 or len(snapshot["rounds"]) >= self._rounds

    def _hearing(self, question: str) -> Request:
        parts = quoted("story", self.task), quoted("truth", "\n".join([self._answer, *self._keys]))
        system = self._prompts(f"puzzle_host_{self._language}", puzzle="\n".join(parts))
        return Request("host", [("system", system), ("user", quoted("question", question))], _ANSWER)

    def _scoring(self, rounds: list[list[Any]], left: list[int]) -> Request:
        said = _SAID[self._language]
        settled = dict.fromkeys(f"{asked} -> {said[answer]}" for asked, answer in rounds if answer in ("yes", "no"))
        points = (f"{number}. {self._keys[key]}" for number, key in enumerate(left, 1))
        user = paragraphs(quoted("questions", "\n".join(settled)), quoted("points", "\n".join(points)))
        schema = schemas.record(reached=schemas.several(schemas.whole(1, len(left)), 0, len(left)))
        return Request("keys", [("system", self._prompts(f"puzzle_keys_{self._language}")), ("user", user)], schema)

    def _consult(self, request: Request, read: Callable[[Reply], T], refusals: Counter[str]) -> Plan[T | None]:
        """What the host replied, or None if it would not say."""

        def relay(jobs: list[Job]) -> Plan[list[Any]]:
            replies = yield [replace(job, work=partial(_discreetly, job.work)) for job in jobs]
            refusals["host"] += sum(is_refusal(reply) for reply in replies if reply)
            return replies

        try:
            return (yield from relayed(ask(self.models[0], request, read, self._prompts), relay))
        except Unanswered:
            return None


def _discreetly(work: Callable[[float], Flow[T]], seconds: float) -> Flow[T]:
    """Leave the server's own words out of a failure: they may repeat the request, which holds the answer."""
    try:
        return (yield from work(seconds))
    except ModelError as error:
        advice = str(error).partition(". (")[0]
    raise ModelError(f"{advice}. (It was hosting a puzzle.)")


def _read_verdict(reply: Reply) -> str:
    said = scan(reply["text"], cut=reply["cut"])
    verdict = read_object(reply["text"], cut=reply["cut"], key="answer")["answer"] if said.found else said.text
    if isinstance(verdict, bool):
        return "yes" if verdict else "no"
    if found := _VERDICT.match(str(verdict)[:200]):
        return str(found.lastgroup)
    raise Unreadable('Your "answer" must be "yes", "no" or "irrelevant".')


def _read_reached(count: int, reply: Reply) -> list[int]:
    numbers = read_object(reply["text"], cut=reply["cut"], key="reached")["reached"]
    allowed = [str(number) for number in range(1, count + 1)]
    if not isinstance(numbers, list) or not all(str(number) in allowed for number in numbers):
        raise Unreadable(f'Your "reached" must be a list of numbers from 1 to {count}, or an empty list.')
    return [int(number) for number in numbers]
