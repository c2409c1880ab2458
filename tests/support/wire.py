"""OpenAI's streams and its Responses API, in terms of the chat completions that tests script."""

import re
import uuid


def _pieces(text):
    return re.findall(r"\s*\S+|\s+", text or "")


def chat_events(body, request):
    (choice,) = body["choices"]
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(choice["message"]["content"]))]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        deltas.append({"tool_calls": [{**call, "index": index, "function": {"name": call["function"]["name"]}}]})
        pieces = _pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": body["model"]}
    yield from ({**chunk, "choices": [{"index": 0, "delta": delta}]} for delta in deltas)
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request.get("stream_options", {}).get("include_usage") and "usage" in body:
        yield {**chunk, "choices": [], "usage": body["usage"]}


def as_chat_request(request):
    """The request's own fields stay, and it gains those of a chat completion."""
    messages = []
    for item in request["input"]:
        if item.get("type") == "function_call":
            call = {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        elif item.get("type") == "function_call_output":
            messages.append({"role": "tool", "content": item["output"], "tool_call_id": item["call_id"]})
        elif "role" in item:
            messages.append(item)
    tools = {"tools": [{"function": tool} for tool in request["tools"]]} if "tools" in request else {}
    return {**request, "messages": messages, **tools}


def as_response(body):
    (choice,) = body["choices"]
    message, output = choice["message"], []
    if "reasoning" in message:
        output.append({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": message["reasoning"]})
    if message["content"] is not None:
        text = {"type": "output_text", "text": message["content"], "annotations": []}
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": [text]})
    for call in message.get("tool_calls", ()):
        output.append({"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], **call["function"]})
    response = {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": 0,
        "model": body["model"],
        "output": output,
    }
    response["status"] = "incomplete" if choice["finish_reason"] == "length" else "completed"
    if usage := body.get("usage"):
        tokens = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
        response["usage"] = {**tokens, "total_tokens": usage["total_tokens"]}
    return response


def response_events(response):
    yield {"type": "response.created", "response": {**response, "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        where = {"output_index": index, "item_id": item["id"], "content_index": 0}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield {"type": "response.output_item.added", "item": {**item, **empty}, **where}
        for piece in _pieces(item["content"][0]["text"]) if item["type"] == "message" else ():
            yield {"type": "response.output_text.delta", "delta": piece, **where}
        for piece in _pieces(item.get("arguments")):
            yield {"type": "response.function_call_arguments.delta", "delta": piece, **where}
        yield {"type": "response.output_item.done", "item": item, **where}
    yield {"type": "response.completed", "response": response}
