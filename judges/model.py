"""A model as a judge."""

from ..core.errors import UsageError
from ..core.records import Attempt
from ..core.text import clip, quoted
from ..models import schemas
from ..models.ask import Unanswered, ask
from ..models.model import ModelLike, Request, as_model
from ..models.replies import read_score
from ..models.reply import Reply
from ..prompts import paragraphs, quoting
from ..runtime.jobs import Plan
from .base import Judge, Ruling, Scene


class ModelJudge(Judge):
    def __init__(self, model: ModelLike, rubric: str | None, weighted: bool) -> None:
        self.models = (as_model(model),)
        self.name = self.models[0].name
        self._rubric, self._weighted = rubric, weighted

    def rule(self, attempt: Attempt, scene: Scene) -> Plan[Ruling]:
        prompts = scene.prompts
        system = paragraphs(prompts("judge"), prompts("judge_rubric", rubric=self._rubric) if self._rubric else "")
        if scene.drafts:
            work = prompts("judge_draft", answer=quoted("answer", attempt.text))
        else:
            work = prompts("judge_path", path=quoting.path(attempt))
        user = paragraphs(quoting.task(prompts, attempt.task, scene.opening, attempt.lessons), work)
        request = Request("score", [("system", system), ("user", user)], schemas.SCORE, logprobs=self._weighted)
        try:
            return (yield from ask(self.models[0], request, self._read, prompts))
        except Unanswered as problem:
            return Ruling(None, str(problem))

    def _read(self, reply: Reply) -> Ruling:
        score, reason = read_score(reply["text"], cut=reply["cut"])
        written, mean = reply["expected_score"] or (None, score)
        return Ruling(mean if self._weighted and written == score else score, clip(reason, 4000))


def model_judge(model: ModelLike, *, rubric: str | None = None, weighted: bool = True) -> Judge:
    """A judge that asks a model for a score, by `rubric` if one is given.

    With `weighted`, where the server gives token probabilities, the score is their mean: plain scores often tie.
    """
    if rubric is not None and not (isinstance(rubric, str) and rubric.strip()):
        raise UsageError("A rubric must be text that says what a good answer is like.")
    return ModelJudge(model, rubric, weighted)
