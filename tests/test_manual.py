"""The manual's samples run, its links lead somewhere, and its diagrams and flags are the product's."""

import inspect
import re
import runpy
import shlex

import pytest
import typer

import forelook
import forelook.testing
from forelook.cli.main import app
from support.pages import PAGES, ROOT, pages_with_samples, run_samples, samples


@pytest.mark.filterwarnings("ignore:.*beta")
@pytest.mark.parametrize("page", pages_with_samples(system=False), ids=lambda page: f"{page.parent.name}/{page.name}")
def test_the_python_samples_run(page, server, monkeypatch, tmp_path):
    run_samples(page, server, monkeypatch, tmp_path)


def test_the_samples_import_only_public_names():
    code = "\n".join(sample for page in PAGES for sample in samples(page))
    assert set(re.findall(r"(?m)^\s*(?:from|import) (forelook\S*)", code)) == {"forelook", "forelook.testing"}


def test_the_docstrings_describe_every_argument():
    missing = []
    for value in (getattr(module, name) for module in (forelook, forelook.testing) for name in module.__all__):
        assert value.__doc__, value
        if inspect.isclass(value) and (issubclass(value, Exception | dict) or inspect.isabstract(value)):
            continue
        names = inspect.signature(value.__init__ if inspect.isclass(value) else value).parameters.keys() - {"self"}
        missing += [(value, name) for name in names if not re.search(rf"(?m)^ +\**{name}: ", value.__doc__)]
    assert missing == []


def test_the_commands_parse():
    commands = typer.main.get_command(app).commands
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", "")
    shown = [
        line
        for block in re.findall(r"(?ms)^```sh\n(.*?)^```", text)
        for line in re.findall(r"(?m)forelook (.+)", block)
    ]
    assert len(shown) > 8
    for line in shown:
        name, *args = shlex.split(line.partition(" && ")[0], comments=True)
        commands[name].make_context(name, args)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_diagrams_are_those_of_the_compiled_graphs():
    draw = runpy.run_path(str(ROOT / "docs" / "draw.py"))
    assert draw["redrawn"]() == draw["PAGE"].read_text(encoding="utf-8")
