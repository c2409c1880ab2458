"""What "Compatibility" in docs/reference/apps.md promises to keep."""

from pathlib import Path

from support.surface import surface


def test_nothing_public_is_lost_or_added_by_accident():
    pinned, present = set((Path(__file__).parent / "fixtures" / "surface.txt").read_text().splitlines()), set(surface())
    assert sorted(pinned - present) == [], "programs may rely on these"
    assert sorted(present - pinned) == [], "add these to tests/fixtures/surface.txt only if they are to stay for good"
