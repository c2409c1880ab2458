import pytest

from support.pages import pages_with_samples, run_samples


@pytest.mark.parametrize("page", pages_with_samples(system=True), ids=lambda page: f"{page.parent.name}/{page.name}")
def test_the_samples_that_need_more_than_packages_run(page, data, server, monkeypatch, tmp_path):
    monkeypatch.setenv("FORELOOK_DATA", str(data))
    run_samples(page, server, monkeypatch, tmp_path)
