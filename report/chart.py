"""A chart's frame. Positions are percentages, so it stretches with the page while its text keeps its size."""

import math
from collections.abc import Callable, Mapping

from .markup import Html, tag


class Chart:
    """Both axes start at zero."""

    def __init__(self, most: float, y_ticks: Mapping[float, str], *, whole: bool = True) -> None:
        rough = (most or 1) / 5
        unit = 10 ** math.floor(math.log10(rough))
        step = max(next(size * unit for size in (1, 2, 5, 10) if size * unit >= rough), 1 if whole else 0)
        self._x_ticks = [step * at for at in range(math.ceil((most or 1) / step) + 1)]
        self._y_ticks = y_ticks

    def across(self, x: float) -> float:
        return float(100 * x / self._x_ticks[-1])

    def down(self, y: float) -> float:
        return 100 - 100 * y / max(self._y_ticks)

    def line(self, kind: str, start: tuple[float, float], end: tuple[float, float]) -> Html:
        (x1, y1), (x2, y2) = self._place(*start), self._place(*end)
        return tag(f"line.{kind}", x1=x1, y1=y1, x2=x2, y2=y2)

    def dot(self, kind: str, x: float, y: float, radius: float) -> Html:
        cx, cy = self._place(x, y)
        return tag(f"circle.{kind}", cx=cx, cy=cy, r=radius)

    def label(self, kind: str, x: float, y: float, words: str, dx: int = 0, dy: int = 0) -> Html:
        left, top = self._place(x, y)
        return tag(f"text.{kind}", words, x=left, y=top, dx=dx, dy=dy)

    def _place(self, x: float, y: float) -> tuple[str, str]:
        return f"{self.across(x):.1f}%", f"{self.down(y):.1f}%"

    def draw(self, marks: list[Html], x_name: str, x_text: Callable[[float], str], description: str) -> Html:
        frame = [self.line("grid", (0, y), (self._x_ticks[-1], y)) for y in self._y_ticks]
        frame += [self.label("tick.before", 0, y, words, dx=-8) for y, words in self._y_ticks.items()]
        frame += [self.label("tick", x, 0, x_text(x), dy=15) for x in self._x_ticks]
        picture = tag("svg", frame, marks, role="img", aria_label=description)
        return tag("figure.chart", picture, tag("figcaption", x_name))
