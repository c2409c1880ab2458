"""An evaluation's arms side by side: their figures, success against cost, and the analyses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .chart import Chart
from .markup import Html, figure, join, money, tag
from .summary import card, pill, table

Record = Mapping[str, Any]

_MEANS = ("success", "interval", "difference", "calls", "tokens", "cost", "prediction_accuracy", "checked_accuracy")


def measured(arms: Sequence[Record]) -> list[Record]:
    """An arm that has ended no task has zeros on record, which are not results."""
    return [arm if arm["tasks"] else {**arm, **dict.fromkeys(_MEANS), "score": None} for arm in arms]


def _percent(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.0%}"


def arms_table(arms: Sequence[Record], models: Mapping[str, str]) -> Html:
    partial = any(arm.get("score") is not None and abs(arm["score"] - arm["success"]) > 1e-9 for arm in arms)
    columns: dict[str, tuple[str, Callable[[Record], object]]] = {
        "Success": ("success", _success),
        "95% interval": ("interval", _interval),
        "Against the baseline": ("difference", _difference),
        "Mean score": ("score" if partial else "", lambda arm: _percent(arm["score"])),
        "Calls per task": ("calls", lambda arm: figure(arm["calls"])),
        "Tokens per task": ("tokens", lambda arm: figure(arm["tokens"])),
        "Cost per task": ("cost", lambda arm: money(arm["cost"])),
        "Outcomes foreseen (checked)": ("checked_accuracy", lambda arm: _percent(arm["checked_accuracy"])),
        "Predictions true (self-reported)": ("prediction_accuracy", lambda arm: _percent(arm["prediction_accuracy"])),
    }
    used = {title: column for title, column in columns.items() if any(arm.get(column[0]) is not None for arm in arms)}
    mixed = len(set(models.values())) > 1
    rows = [
        [
            [
                arm["name"],
                bool(arm["baseline"]) and tag("small", "baseline"),
                mixed and tag("small", models[arm["name"]]),
            ],
            *("–" if arm[field] is None else cell(arm) for field, cell in used.values()),
        ]
        for arm in arms
    ]
    return table("arms.stacks", ["Arm", *used], rows)


def _success(arm: Record) -> object:
    return [tag("b.rate", _percent(arm["success"])), tag("small", f"{arm['successes']:,} of {arm['tasks']:,}")]


def _interval(arm: Record) -> object:
    low, high = arm["interval"]
    bar = tag(
        "svg.interval",
        tag("line.grid", x1=0, x2="100%", y1=7, y2=7),
        tag("line.range", x1=f"{low:.1%}", x2=f"{high:.1%}", y1=7, y2=7),
        tag("circle.best", cx=f"{arm['success']:.1%}", cy=7, r=5),
        aria_hidden="true",
    )
    return [bar, tag("small", f"{_percent(low)} to {_percent(high)}")]


def _difference(arm: Record) -> object:
    difference = arm["difference"]
    mean, low, high = (f"{100 * value:+.0f}" for value in (difference["mean"], *difference["interval"]))
    if difference["within_noise"]:
        verdict = pill("plain", "≈", "Within noise")
    else:
        verdict = pill("good", "▲", "Better") if difference["mean"] > 0 else pill("bad", "▼", "Worse")
    return [verdict, tag("small", f"{mean} points ({low} to {high})")]


def against_cost(arms: Sequence[Record]) -> Html | None:
    """Each dot has a number, and the names are listed below, where no length can make them overlap."""
    rated = [arm for arm in arms if arm["success"] is not None]
    if not rated:
        return None
    known = [field for field in ("cost", "tokens") if all(arm[field] is not None for arm in rated)]
    unit = next((field for field in known if any(arm[field] for arm in rated)), "calls")
    shown = money if unit == "cost" else figure
    chart = Chart(1.05 * max(arm[unit] for arm in rated), {at / 4: f"{at / 4:.0%}" for at in range(5)}, whole=False)
    marks: list[Html] = []
    spots: dict[tuple[float, float], list[str]] = {}
    for number, arm in enumerate(rated, 1):
        x, y, (low, high) = arm[unit], arm["success"], arm["interval"]
        marks += [chart.line("range", (x, low), (x, high)), chart.dot("other" if arm["baseline"] else "best", x, y, 6)]
        near = (spot for spot in spots if abs(chart.across(spot[0] - x)) < 16 and abs(spot[1] - y) < 0.06)
        spots.setdefault(next(near, (x, y)), []).append(str(number))
    for (x, y), numbers in spots.items():
        side, gap = ("before", -11) if chart.across(x) > 80 else ("after", 11)
        marks.append(chart.label(f"name.{side}", x, y, ", ".join(numbers), dx=gap))
    places = [(arm["name"], f"{_percent(arm['success'])} at {shown(arm[unit])}") for arm in rated]
    caption = f"{unit.capitalize()} per task. Up and to the left is better."
    picture = chart.draw(marks, caption, shown, "; ".join(f"{name}: {place}" for name, place in places))
    key = tag("ol.key", [tag("li", tag("b", name), " ", tag("span.quiet", place)) for name, place in places])
    return card(f"Success against {unit}", 2, picture, key, kind="tall")


def details(output: Record, arms: Sequence[Record]) -> Html | None:
    """Only the columns that have something to say."""
    columns = {
        "Errors": [arm.get("errors") for arm in arms],
        "Refusals": [arm.get("refusals", {}).get("agent") for arm in arms],
        "Host's refusals": [arm.get("refusals", {}).get("host") for arm in arms],
        "Told by the grader": [arm.get("told_by_grader") for arm in arms],
        "Over the default budget": [output.get("over_default_budget", {}).get(arm["name"]) for arm in arms],
    }
    shown: dict[str, list[Any]] = {title: cells for title, cells in columns.items() if any(cells)}
    if any(arm.get("plan_changed_after_surprise") is not None for arm in arms):
        for title, when in (("a surprise", "surprise"), ("a match", "match")):
            shown[f"Plan changed after {title}"] = [_percent(arm[f"plan_changed_after_{when}"]) for arm in arms]
    rows = list(zip((arm["name"] for arm in arms), *shown.values(), strict=True))
    return card("How the arms behaved", 2, table("stacks", ["Arm", *shown], rows)) if shown else None


def predictions_kept(points: Sequence[Record]) -> Html:
    rows = [
        [each["arm"], "all" if each["kept"] is None else each["kept"], _percent(each["success"]), _interval(each)]
        for each in points
    ]
    return card("Predictions kept in the prompt", 2, table("stacks", ["Arm", "Kept", "Success", "95% interval"], rows))


def analyses_card(analyses: Record, baseline: str) -> Html:
    contests = {each["arm"]: each for each in analyses["diversity"] if each["tasks"]}

    def diversity(arm: str) -> str:
        rates = (f"{_percent(contests[arm][name])} {name}" for name in ("win", "tie", "loss"))
        return ", ".join(rates) if arm in contests else "–"

    by_arm = [[each["arm"], figure(each["score"]), diversity(each["arm"])] for each in analyses["direction"]]
    correlations = [
        [name.capitalize(), figure(found["across_runs"]), figure(found["across_arms"])]
        for name, found in analyses["correlation"].items()
    ]
    meaning = (
        f"Rated by {analyses['judge']}. Direction says how well each step leads to the expected answer. "
        f"Diversity says whose reasoning is more varied, this arm's or that of {baseline}."
    )
    tables = [
        table("stacks", ["Arm", "Direction (-1 to 3)", "Diversity against the baseline"], by_arm),
        table("stacks", ["Correlation with success", "Across runs", "Across arms"], correlations),
    ]
    return card("Analyses", 2, tag("p.quiet", meaning), join(tables), kind="analyses")
