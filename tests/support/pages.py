"""The manual's pages and the samples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = sorted((ROOT / "tests" / "fixtures" / "manual_v1").glob("*.md"))
"""The samples of the first release's manual, which must run as they were written."""


def samples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8"))


def pages_with_samples(*, system):
    """A page whose samples need downloads or system packages says so."""
    return [
        page
        for page in (*PAGES, *RELEASED)
        if samples(page) and ("<!-- system -->" in page.read_text(encoding="utf-8")) == system
    ]


def run_samples(page, server, monkeypatch, folder):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    names = {"__name__": "sample"}
    for number, sample in enumerate(samples(page), 1):
        exec(compile(sample, f"{page.name}, sample {number}", "exec"), names)
