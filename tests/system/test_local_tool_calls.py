"""SmolLM3 calls a tool through llama.cpp. The first run downloads 6.2 GB and keeps the model in the usual cache."""

from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI

from forelook import create_preact
from forelook.models.local import serve

PREDICTION = {
    "type": "object",
    "properties": {"result": {"type": "string"}, "next_step": {"type": "string"}},
    "required": ["result", "next_step"],
}
TOOL = {
    "name": "count_stock",
    "description": "Count the units of an item in the warehouse.",
    "parameters": {
        "type": "object",
        "properties": {
            "item": {"type": "string"},
            "predictions": {
                "type": "array",
                "items": PREDICTION,
                "description": "One guess at this call's result, and what you would do next.",
            },
        },
        "required": ["item", "predictions"],
    },
}


def test_smollm3_calls_a_tool_without_thinking_and_answers_from_its_result():
    server = serve("HuggingFaceTB/SmolLM3-3B")
    assert server.calls_tools
    model = ChatOpenAI(
        model="local", base_url=server.base_url, api_key=server.api_key, temperature=0, max_tokens=120, max_retries=0
    ).bind_tools([TOOL])
    question = HumanMessage("How many kettles are in the warehouse?")

    reply = model.invoke([question])
    assert len(reply.tool_calls) == 1, reply
    call = reply.tool_calls[0]
    assert call["name"] == "count_stock"
    assert "kettle" in call["args"]["item"].lower()
    assert call["args"]["predictions"][0].keys() == {"result", "next_step"}

    answer = model.invoke([question, reply, ToolMessage("Units in stock: 437", tool_call_id=call["id"])])
    assert not answer.tool_calls
    assert "437" in answer.content
    assert "think>" not in reply.content + answer.content


def test_an_agent_on_smollm3_makes_a_native_call_with_predictions():
    def count_stock(item: str) -> str:
        """Count the units of an item in the warehouse."""
        return "Units in stock: 437"

    server = serve("HuggingFaceTB/SmolLM3-3B")
    model = ChatOpenAI(model="local", base_url=server.base_url, api_key=server.api_key, temperature=0, max_tokens=300)
    agent = create_preact(model, [count_stock], tool_calling="native", max_steps=3)
    output = agent.invoke({"messages": "How many kettles are in the warehouse?"})
    first = output["steps"][0]
    assert (first["action"]["args"].keys(), first["outcome"], "foreseen" in first) == ({"item"}, "ok", True)
    assert output["messages"][1].response_metadata["finish_reason"] == "tool_calls"
    assert ("437" in output["answer"], "predict" in output["answer"].lower()) == (True, False)
