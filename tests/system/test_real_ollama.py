"""Both graphs on a real Ollama with SmolLM2-135M, through its own API and through its imitation of OpenAI's."""

import itertools
import json
import os
import subprocess
from typing import Annotated

import httpx
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from pydantic import BaseModel, Field

from forelook import Beam, BestOfN, Model, ModelError, create_lats, create_preact
from forelook.models.local.hub import fetch
from forelook.models.local.sources import parse
from support.graphs import both_ways, invoke
from support.services import Service, environment, free_port, until

PROGRAM = os.environ.get("FORELOOK_OLLAMA")
WINDOW = 1024
"""A quarter of Ollama's default, so that a CPU fills it sooner."""

pytestmark = pytest.mark.skipif(not PROGRAM, reason="FORELOOK_OLLAMA does not name the program (see .ci/ollama)")


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("ollama"), free_port()
    weights = fetch(parse("HuggingFaceTB/SmolLM2-135M-Instruct"))
    settings = {"num_thread": 1, "num_predict": 300}
    lines = [f"FROM {weights}", *(f"PARAMETER {name} {value}" for name, value in settings.items())]
    (folder / "Modelfile").write_text("\n".join(lines))
    variables = environment(
        HOME=folder,
        OLLAMA_HOST=f"127.0.0.1:{port}",
        OLLAMA_MODELS=folder / "models",
        OLLAMA_NO_CLOUD=1,
        OLLAMA_CONTEXT_LENGTH=WINDOW,
    )
    log = folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [PROGRAM, "serve"], env=variables, stdout=output, stderr=output, start_new_session=True
        )
    server = Service(process, port, log)
    try:
        until(lambda: server.answers("/api/version"), f"Ollama to start (see {log})")
        subprocess.run([PROGRAM, "create", "tiny"], cwd=folder, env=variables, check=True, capture_output=True)
        yield server
    finally:
        server.kill()


@pytest.fixture(params=["ollama", "openai"])
def api(request):
    return request.param


@pytest.fixture
def model(ollama, api):
    """Ollama's OpenAI API samples at 1 unless a request says otherwise, whatever the Modelfile says."""
    url = ollama.url + "/v1" * (api == "openai")
    return Model(f"{api}:tiny", base_url=url, timeout=900, retries=0, temperature=0)


class Calls(BaseCallbackHandler):
    """What was sent, and the replies with the server's own counts."""

    def __init__(self):
        self.sent, self.replies = [], []

    def on_chat_model_start(self, serialized, messages, **about):
        self.sent.append(messages[0])

    def on_llm_end(self, response, **about):
        self.replies.append(response.generations[0][0].message)

    def total(self, name):
        return sum(reply.usage_metadata[name] for reply in self.replies)


@both_ways
def test_a_search_is_scored_in_the_shape_of_the_schema(model, way):
    calls = Calls()
    graph = create_lats(lambda attempt, count: ["The Leaf"], model, strategy=Beam(1))
    output = invoke(way, graph, {"task": "Name a tea shop."}, {"callbacks": [calls]})
    assert (output["answer"], output["tree"][0]["status"]) == ("The Leaf", "scored")
    assert list(json.loads(calls.replies[-1].text)) == ["reason", "score"]
    assert output["usage"]["input_tokens"] == calls.total("input_tokens")


class Parcel(BaseModel):
    code: Annotated[str, Field(pattern=r"^\d{5}$")]
    note: Annotated[str, Field(max_length=10_000)]


def test_a_schema_that_would_crash_it_is_enforced_as_far_as_it_can_be(model):
    graph = create_lats(model, lambda attempt: 5, response_format=Parcel, strategy=BestOfN(1))
    output = graph.invoke({"task": "Send a parcel to 90210, with the note: thanks."})
    assert output["structured_response"].code.isdigit()


def test_an_agent_keeps_its_task_when_its_history_outgrows_the_window(model, api):
    pages = itertools.count(1)

    def read(code: Annotated[str, Field(pattern=r"^\d{5}$")]) -> str:
        """Read the next page."""
        return f"Page {next(pages)}. Not here. Read on. " + "The kettle sings and the tea is hot. " * 35

    task, calls = "Use the tool read to find the word that the pages hide.", Calls()
    output = create_preact(model, [read], style="act", max_steps=4).invoke({"task": task}, {"callbacks": [calls]})
    assert [step["observation"][:6] for step in output["steps"][:3]] == ["Page 1", "Page 2", "Page 3"]
    # Its own API refuses the long prompt, for free. The other answers it, and only the count shows the cut.
    assert (len(calls.sent), output["usage"]["calls"]) == (5, 4 if api == "ollama" else 5)
    assert any("window" in warning for warning in output["warnings"]) == (api == "openai")
    last = "\n".join(message.text for message in calls.sent[-1])
    assert task in last
    assert len(last.split()) < calls.replies[-1].usage_metadata["input_tokens"] < WINDOW


def test_its_own_api_is_sent_the_window(ollama):
    graph = create_lats(Model("ollama:tiny", base_url=ollama.url, window=3000), lambda a: 5, strategy=BestOfN(1))
    graph.invoke({"task": "Say hello."})
    assert httpx.get(f"{ollama.url}/api/ps", trust_env=False).json()["models"][0]["context_length"] == 3000


def test_a_task_that_it_would_cut_is_refused(model):
    with pytest.raises(ModelError, match="too long"):
        create_lats(model, strategy=BestOfN(1)).invoke({"task": "The kettle sings. " * 400})
