"""An app that uses the package from its public names is checked by mypy."""

import os
import re
import subprocess
import sys

from support.pages import ROOT

APP = """
from langchain_core.messages import HumanMessage
from forelook import LatsOutput, PreactOutput, create_lats, create_preact

search, agent = create_lats("local"), create_preact("local", [])
found: LatsOutput = search.invoke({"task": "t"}, {"configurable": {"thread_id": "1"}}, context={"depth": 1})
done: PreactOutput = agent.invoke({"messages": [HumanMessage("t")]})
agent.invoke({"messages": [{"role": "user", "content": "t"}]}).get("__interrupt__")
calls: int = search.invoke(None)["usage"]["calls"] + found["tree"][0]["depth"] + done["steps"][0]["id"]

search.invoke({"task": "t"})["anser"]  # wrong
agent.invoke("t")["tree"]  # wrong
search.invoke({"tsak": "t"})  # wrong


async def later() -> str:
    return (await search.ainvoke("t"))["answer"]  # wrong
"""


def test_a_misspelt_key_fails_and_a_right_program_passes(tmp_path):
    (tmp_path / "site" / "forelook").mkdir(parents=True)
    for part in [*ROOT.glob("*.py"), ROOT / "py.typed", *(file.parent for file in ROOT.glob("*/__init__.py"))]:
        (tmp_path / "site" / "forelook" / part.name).symlink_to(part)
    (tmp_path / "app.py").write_text(APP)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "app.py"]
    said = subprocess.run(command, cwd=tmp_path, env={**os.environ, "MYPYPATH": "site"}, capture_output=True, text=True)
    wrong = {number for number, line in enumerate(APP.split("\n"), 1) if "# wrong" in line}
    assert set(map(int, re.findall(r"app.py:(\d+): error", said.stdout))) == wrong, said.stdout
