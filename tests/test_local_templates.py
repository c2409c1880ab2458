"""The prompts that Forelook's chat templates write. Jinja2 stands in for llama.cpp's own template engine."""

import json
from importlib.resources import files

import pytest

jinja2 = pytest.importorskip("jinja2")

QUESTION = {"role": "user", "content": "Hi"}
CALLS = [{"function": {"name": "look", "arguments": {"at": place}}} for place in ("up", "down")]


def render(name, messages, **variables):
    environment = jinja2.Environment()
    environment.filters["tojson"] = json.dumps
    template = environment.from_string((files("forelook.models.local") / "templates" / name).read_text())
    return template.render(messages=messages, add_generation_prompt=True, strftime_now=lambda _: "DATE", **variables)


@pytest.mark.parametrize(
    ("name", "publishers_prompt"),
    [
        (
            "smollm3.jinja",
            "<|im_start|>system\n## Metadata\n\nKnowledge Cutoff Date: June 2025\nToday Date: DATE\n"
            "Reasoning Mode: /no_think\n\n## Custom Instructions\n\nBe brief.\n\n"
            "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n",
        ),
        (
            "granite.jinja",
            "<|start_of_role|>system<|end_of_role|>Be brief.<|end_of_text|>\n"
            "<|start_of_role|>user<|end_of_role|>Hi<|end_of_text|>\n<|start_of_role|>assistant<|end_of_role|>",
        ),
    ],
    ids=["smollm3", "granite"],
)
def test_without_tools_the_prompt_is_the_publishers(name, publishers_prompt):
    assert render(name, [{"role": "system", "content": "Be brief."}, QUESTION]) == publishers_prompt


@pytest.mark.parametrize(
    ("name", "turns"),
    [
        (
            "smollm3.jinja",
            '</think>\n<tool_call>\n{"name": "look", "arguments": {"at": "up"}}\n</tool_call>\n'
            '<tool_call>\n{"name": "look", "arguments": {"at": "down"}}\n</tool_call><|im_end|>\n'
            "<|im_start|>user\n<tool_response>\nsky\n</tool_response><|im_end|>\n",
        ),
        (
            "granite.jinja",
            '<|end_of_role|><|tool_call|>[{"name": "look", "arguments": {"at": "up"}}, '
            '{"name": "look", "arguments": {"at": "down"}}]<|end_of_text|>\n'
            "<|start_of_role|>tool<|end_of_role|>sky<|end_of_text|>\n",
        ),
    ],
    ids=["smollm3", "granite"],
)
def test_tools_calls_and_results_are_all_in_the_prompt(name, turns):
    messages = [
        QUESTION,
        {"role": "assistant", "content": None, "tool_calls": CALLS},
        {"role": "tool", "content": "sky"},
    ]
    prompt = render(name, messages, tools=[{"function": {"name": "look", "description": "Turn your head."}}])
    assert "Turn your head." in prompt
    assert turns in prompt
