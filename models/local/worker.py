"""The script that a server's process runs. It imports nothing from Forelook, so that it starts quickly.

It reads one line of settings, answers with one line, and serves until its parent is gone.
"""

import http.client
import json
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any

WINDOW = 8192


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    # llama.cpp may write to standard output, which must carry the answer alone.
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    parent = os.getppid()
    # By default OpenMP's threads spin as they wait for each other, which is ruinous once another program wants a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "300")

    import xllamacpp

    threading.Thread(target=_end_with_input, daemon=True).start()
    server = xllamacpp.Server(
        _parameters(xllamacpp.CommonParams(), settings["path"], settings["key"], settings["template"])
    )
    address = server.listening_address
    print(json.dumps({"address": address, "window": _window(address, settings["key"])}), file=answer, flush=True)
    # A fork of the parent keeps the input open, so its end is not the only sign to watch for.
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(0)


def _end_with_input() -> None:
    while os.read(0, 1024):
        pass
    os._exit(0)


def _parameters(params: Any, path: str, key: str, template: str | None) -> Any:
    params.model.path = path
    if template:
        params.chat_template = template
    params.model_alias = {"local"}
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.offline = True
    params.verbosity = 1
    params.warmup = False
    params.n_ctx = WINDOW
    # On a CPU, requests do best in a queue: parallel slots would each read the prefix that they share.
    params.n_parallel = 1
    # Prompts that lose the slot are kept here, so that a proposer and a judge can take turns.
    params.cache_ram_mib = 2048
    params.n_threads_http = 32
    if (cores := _allowed_cores()) < (os.cpu_count() or 1):
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    return params


def _allowed_cores() -> int:
    """llama.cpp counts the machine's cores, of which a container may use only a few."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/cpu.max") as limit:
        quota, period = map(int, limit.read().split())
        cores = min(cores, max(1, quota // period))
    return cores


def _window(address: str, key: str) -> int:
    """Ask the server, which lowers the window for a model that was trained on a shorter one."""
    connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=60)
    connection.request("GET", "/props", headers={"Authorization": f"Bearer {key}"})
    window = int(json.load(connection.getresponse())["default_generation_settings"]["n_ctx"])
    connection.close()
    return window


if __name__ == "__main__":
    main()
