"""Tools from real MCP servers, one on the Python SDK and one on the TypeScript SDK."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_mcp_adapters.client import MultiServerMCPClient

from forelook import create_preact
from support import mcp_server
from support.graphs import answer, invoke, use
from support.server import prompt_of, tool_calls

CALLS = [
    ("divide", {"top": 6, "bottom": 4}, "1.5"),
    ("divide", {"top": 1, "bottom": 0}, "division by zero"),
    ("deploy", {"config": "prod"}, "deployed prod"),
    ("place", {"point": [1, "2"], "name": "Tromsø", "day": "12-24"}, "Tromsø at 1,2 on 12-24"),
    ("weather", {}, '{"degrees": 21}'),
    ("link", {}, "file:///menu.txt"),
]


@pytest.fixture(scope="module", params=["python", "typescript"])
def tools(request, tmp_path_factory):
    command = [sys.executable, "-P", mcp_server.__file__]
    if request.param == "typescript":
        folder = tmp_path_factory.mktemp("typescript")
        install = ["npm", "install", "--silent", "--no-audit", "--ignore-scripts", "--prefix", folder]
        subprocess.run([*install, "@modelcontextprotocol/sdk@1", "zod@4"], check=True)
        command = ["node", str(shutil.copy(Path(mcp_server.__file__).with_suffix(".mjs"), folder))]
    connection = {"transport": "stdio", "command": command[0], "args": command[1:]}
    return asyncio.run(MultiServerMCPClient({"sums": connection}).get_tools())


@pytest.mark.parametrize(("way", "tool_calling"), [("sync", "text"), ("async", "native")])
def test_each_tool_gets_its_arguments_and_the_model_sees_its_result(server, tools, way, tool_calling):
    if tool_calling == "native":
        server.script(tool_calls(*[(name, args) for name, args, _ in CALLS]), "done")
    else:
        server.script(*[use(name, **args) for name, args, _ in CALLS], answer("done"))
    steps = invoke(way, create_preact(server.chat(), tools, tool_calling=tool_calling), "t")["steps"][:-1]
    assert [step["outcome"] for step in steps] == ["ok", "error", "ok", "ok", "ok", "ok"]
    assert [result for _, _, result in CALLS if result not in prompt_of(server.requests[-1])] == []
