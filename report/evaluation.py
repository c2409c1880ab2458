"""The view of an evaluation: the arms side by side, success against cost, and each task's runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.text import one_line
from .chart import Chart
from .markup import Html, figure, join, money, tag, text
from .run import run_view
from .summary import card, heading, pill, warning_list

Record = Mapping[str, Any]

_MEANS = ("success", "interval", "difference", "calls", "tokens", "cost", "prediction_accuracy", "checked_accuracy")


def evaluation_view(output: Record) -> Html:
    arms = [arm if arm["tasks"] else {**arm, **dict.fromkeys(_MEANS)} for arm in output["arms"]]
    results = output["results"]
    figures = [("Tasks", f"{len({result['id'] for result in results}):,}"), ("Arms", len(arms))]
    overview = tag(
        "div.overview",
        heading(output, 1, "Evaluation", None, figures),
        warning_list(output["warnings"], 2),
        card("Arms", 2, _arms(arms)),
        tag("div.cards.halves", _against_cost(arms), bool(results) and _tasks(arms, results)),
    )
    return join([overview, [_run(number, result) for number, result in enumerate(results)]])


def _percent(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.0%}"


def _table(kind: str, titles: Sequence[str], rows: list[Html]) -> Html:
    head = tag("thead", tag("tr", [tag("th", title, scope="col") for title in titles]))
    return tag(f"div.table.{kind}", tag("table", head, tag("tbody", rows)))


def _arms(arms: Sequence[Record]) -> Html:
    columns = {
        "Success": ("success", _success),
        "95% interval": ("interval", _interval),
        "Against the baseline": ("difference", _difference),
        "Calls per task": ("calls", lambda arm: figure(arm["calls"])),
        "Tokens per task": ("tokens", lambda arm: figure(arm["tokens"])),
        "Cost per task": ("cost", lambda arm: money(arm["cost"])),
        "Outcomes foreseen (checked)": ("checked_accuracy", lambda arm: _percent(arm["checked_accuracy"])),
        "Predictions true (self-reported)": ("prediction_accuracy", lambda arm: _percent(arm["prediction_accuracy"])),
    }
    used = {title: column for title, column in columns.items() if any(arm.get(column[0]) is not None for arm in arms)}
    rows = [
        tag(
            "tr",
            tag("th", arm["name"], bool(arm["baseline"]) and tag("small", "baseline"), scope="row"),
            [
                tag("td", "–" if arm[field] is None else cell(arm), data_title=title)
                for title, (field, cell) in used.items()
            ],
        )
        for arm in arms
    ]
    return _table("arms", ["Arm", *used], rows)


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


def _against_cost(arms: Sequence[Record]) -> Html | None:
    rated = [arm for arm in arms if arm["success"] is not None]
    if not rated:
        return None
    known = [field for field in ("cost", "tokens") if all(arm[field] is not None for arm in rated)]
    unit = next((field for field in known if any(arm[field] for arm in rated)), "calls")
    shown = money if unit == "cost" else figure
    chart = Chart(1.05 * max(arm[unit] for arm in rated), {at / 4: f"{at / 4:.0%}" for at in range(5)}, whole=False)
    marks: list[Html] = []
    labels: list[Html] = []
    taken: list[tuple[float, float]] = []
    for arm in sorted(rated, key=lambda arm: -arm["success"]):
        x, y, (low, high) = arm[unit], arm["success"], arm["interval"]
        marks += [chart.line("range", (x, low), (x, high)), chart.dot("other" if arm["baseline"] else "best", x, y, 6)]
        across, down = chart.across(x), chart.down(y)
        for other_across, other_down in sorted(taken, key=lambda place: place[1]):
            if abs(across - other_across) < 25 and abs(down - other_down) < 6:
                down = other_down + 6
        taken.append((across, down))
        side, gap = ("before", -11) if across > 65 else ("after", 11)
        labels.append(chart.label(f"name.{side}", x, 1 - down / 100, one_line(arm["name"], 24), dx=gap))
    told = "; ".join(f"{arm['name']}: {_percent(arm['success'])} at {shown(arm[unit])}" for arm in rated)
    caption = f"{unit.capitalize()} per task. Up and to the left is better."
    return card(f"Success against {unit}", 2, chart.draw(marks + labels, caption, shown, told), kind="tall")


def _outcome(result: Record) -> tuple[str, str, str]:
    if result.get("skipped"):
        return "plain", "–", "Skipped"
    if result["error"]:
        return "warn", "!", "Error"
    return ("good", "✓", "Passed") if result["success"] else ("bad", "✕", "Failed")


def _tasks(arms: Sequence[Record], results: Sequence[Record]) -> Html:
    names = list(dict.fromkeys([*(arm["name"] for arm in arms), *(result["arm"] for result in results)]))
    tasks: dict[object, list[tuple[int, Record]]] = {}
    for number, result in enumerate(results):
        tasks.setdefault(result["id"], []).append((number, result))
    rows, contested = [], 0
    for task, runs in tasks.items():
        differ = len({bool(result["success"]) for _, result in runs}) > 1
        contested += differ
        cells = [tag("td", [_link(*run) for run in runs if run[1]["arm"] == name] or "–") for name in names]
        title = tag("th", task, tag("small", one_line(runs[0][1]["task"], 70), dir="auto"), scope="row")
        rows.append(tag("tr" if differ else "tr.agreed", title, cells))
    switch = tag("label.switch", tag("input.only", type="checkbox"), f"Show only the {contested:,} where arms differ")
    return card("Tasks", 2, bool(contested) and switch, _table("tasks", ["Task", *names], rows))


def _link(number: int, result: Record) -> Html:
    outcome = _outcome(result)
    label = f"{outcome[2]}: task {result['id']}, {result['arm']}"
    return tag("a", pill(*outcome), href=f"#run-{number}", id=f"from-{number}", aria_label=label)


def _run(number: int, result: Record) -> Html:
    answer = "" if result["answer"] is None else str(result["answer"])
    unrecorded = card("Answer", 2, text(answer) if answer else tag("p.quiet", "There is none."), kind="answer")
    return tag(
        "section.run",
        tag(
            "nav.crumbs",
            tag("a", "← All tasks", href=f"#from-{number}"),
            tag("b", result["id"]),
            tag("span", result["arm"]),
            pill(*_outcome(result)),
            result["score"] is not None and tag("span", f"Graded {figure(result['score'])}"),
        ),
        bool(result["error"]) and card("Error", 2, text(result["error"]), kind="warnings"),
        bool(result.get("skipped")) and card("Skipped", 2, text(result["skipped"]), kind="warnings"),
        run_view(result["output"], f"run-{number}", level=2) if result["output"] else unrecorded,
        id=f"run-{number}",
        tabindex=-1,
    )
