"""A provider that counts tokens as a real one does, keeps to a reply limit, and bills whatever it has worked on."""

import json
import threading

from .server import Http, completion, usual

PRICE = (2.0, 8.0)


def limit_of(request):
    return request.get("max_completion_tokens") or request.get("max_tokens")


class Provider:
    """A server's `respond`. A draft is padded to `draft_tokens`, and a token is `bytes_per_token` bytes."""

    def __init__(self, respond=usual, *, draft_tokens=0, bytes_per_token=4, keeps_limit=True):
        self.calls = self.read = self.written = 0
        self._respond, self._draft_tokens, self._size, self._keeps = respond, draft_tokens, bytes_per_token, keeps_limit
        self._lock = threading.Lock()

    @property
    def tokens(self):
        return self.read + self.written

    @property
    def cost(self):
        return (self.read * PRICE[0] + self.written * PRICE[1]) / 1e6

    def __call__(self, request):
        reply = self._respond(request)
        reply = reply if isinstance(reply, Http) else completion(reply)
        if reply.status != 200:
            return reply
        choice = reply.body["choices"][0]
        text, calls = choice["message"]["content"] or "", choice["message"].get("tool_calls", "")
        if text.startswith("draft"):
            text = text.ljust(self._draft_tokens * self._size, "x")
        written = -(-len(text + str(calls)) // self._size)
        if self._keeps and written > (limit := limit_of(request) or written):
            text, written, choice["finish_reason"] = text[: limit * self._size], limit, "length"
            choice["message"].pop("tool_calls", None)
        said = [(message["content"], message.get("tool_calls")) for message in request["messages"]]
        prompt = "".join(str(part or "") for parts in said for part in parts) + json.dumps(request.get("tools", ""))
        read = len(prompt.encode()) // self._size + 4 * len(said)
        choice["message"]["content"], reply.body["model"] = text, request["model"]
        reply.body["usage"] = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        with self._lock:
            self.calls, self.read, self.written = self.calls + 1, self.read + read, self.written + written
        return reply
