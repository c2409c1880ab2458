import pytest

from support.pages import ROOT, pages_with_samples, run_samples


@pytest.mark.parametrize("page", pages_with_samples(system=True), ids=lambda page: f"{page.parent.name}/{page.name}")
def test_the_samples_that_need_more_than_packages_run(page, data, server, monkeypatch, tmp_path):
    monkeypatch.setenv("FORELOOK_DATA", str(data))
    run_samples(page, server, monkeypatch, tmp_path)


def test_the_code_recipe_goes_on_until_its_tests_pass(server, monkeypatch, tmp_path):
    right = """import re, unicodedata
def slug(title):
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower()))"""
    server.script("def slug(title): return '-'.join(title.lower().split())", right)
    page = ROOT / "docs" / "recipes" / "code-that-passes-tests.md"
    output = run_samples(page, server, monkeypatch, tmp_path)["output"]
    assert (output["stop_reason"], output["answer"]) == ("solved", right)
