"""The scripted model behind every speed measurement, in this process or behind a loopback server in another."""

import asyncio
import itertools
import json
import re
import subprocess
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from forelook.testing import FunctionModel

NOTES = {
    "matched": 1,
    "reflection": "As hoped.",
    "thought": "Go on.",
    "predictions": [
        {"outcome": "ok", "if": "it is there", "then": "take it"},
        {"outcome": "empty", "if": "it is not", "then": "look on"},
    ],
}
"""What an agent writes beside each action."""

_WAIT = re.compile(r"\[wait ([\d.]+)\]")
_serial = itertools.count()


class Instant(FunctionModel):
    """A model that answers at once."""

    def _record(self, messages: Any) -> str:
        """Keeps no prompts, which would be most of the memory measured."""
        return "\n\n".join(message.content for message in messages)

    def bind_tools(self, *args: Any, **options: Any) -> Self:
        return self


def reply_to(prompt: str) -> dict[str, Any]:
    seed = zlib.crc32(prompt.encode())
    if '"candidates"' in prompt:
        asked = re.search(r"Give (\d+) candidates", prompt)
        texts = (f"Candidate {seed}-{at}. " + "Some words. " * 15 for at in range(int(asked[1]) if asked else 1))
        return {"candidates": list(texts)}
    if '"score"' in prompt:
        return {"reason": "It will do, with one flaw.", "score": seed % 10}
    if '"action"' not in prompt:
        return {"reflection": f"Lesson {seed}."}
    action = {"tool": "look", "args": {"query": f"item {next(_serial)}"}}
    return {**NOTES, "action": action}


def look(query: str) -> str:
    """Look something up."""
    return f"{query}: " + "Some words. " * 40


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Each reply waits for as long as the prompt's last [wait SECONDS] says."""
    with suppress(asyncio.CancelledError, asyncio.IncompleteReadError, ConnectionError):
        while length := re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
            request = json.loads(await reader.readexactly(int(length[1])))
            prompt = "\n".join(message["content"] for message in request["messages"])
            await asyncio.sleep(float(_WAIT.findall(prompt)[-1]))
            message = {"role": "assistant", "content": json.dumps(reply_to(prompt))}
            usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
            body = json.dumps({"choices": [{"index": 0, "finish_reason": "stop", "message": message}], "usage": usage})
            head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            writer.write((head + body).encode())


async def _main() -> None:
    server = await asyncio.start_server(_serve, "127.0.0.1", 0)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)


@contextmanager
def loopback_server() -> Iterator[str]:
    with subprocess.Popen([sys.executable, "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        if not (url := process.stdout.readline().decode().strip()):
            raise RuntimeError("The scripted server did not start. Run the benchmark from the checkout's root.")
        yield url


if __name__ == "__main__":
    asyncio.run(_main())
