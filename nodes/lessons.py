"""Writing a lesson about a failed try, for both graphs."""

from ..core.records import Attempt
from ..core.text import clip
from ..models import schemas
from ..models.ask import Unanswered, ask
from ..models.model import Model, Request
from ..models.replies import read_note
from ..prompts import Prompts, paragraphs, quoting
from ..runtime.jobs import Plan


def write_lesson(model: Model, prompts: Prompts, attempt: Attempt, ending: str, room: int = 24_000) -> Plan[str]:
    """What the model takes from a try that is shown in `room` characters, or failing that its `ending`."""
    shown = prompts("lesson_try", path=clip(quoting.path(attempt), room), ending=ending)
    user = paragraphs(quoting.task(prompts, attempt.task, learned=attempt.lessons), shown)
    request = Request("lesson", [("system", prompts("lesson")), ("user", user)], schemas.NOTE)
    try:
        lesson = yield from ask(model, request, lambda reply: read_note(reply["text"], cut=reply["cut"]), prompts)
    except Unanswered:
        return ending
    return clip(lesson, 2000)
