"""An evaluation's summary, as lines for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

Record = Mapping[str, Any]


def summary_lines(report: Record) -> Iterator[str]:
    for name, arms in report["sets"].items():
        yield from (name, *_success(arms), "")
    yield from ["All sets"] * bool(report["sets"])
    yield from _success(report["arms"])
    yield from _details(report)
    if kept := report["predictions_kept"]:
        rows = [[at["arm"], "all" if at["kept"] is None else str(at["kept"]), _percent(at["success"])] for at in kept]
        yield from ("", *_table(["Arm", "Predictions kept", "Success"], rows))
    if report["analyses"]:
        yield from _analyses(report["analyses"], report["arms"][0]["name"])
    usage = report["usage"]
    cost = "" if usage["cost"] is None else f", estimated cost {usage['cost']:,.4f}"
    yield from ("", f"Spent {usage['calls']:,} calls, {usage['input_tokens'] + usage['output_tokens']:,} tokens{cost}.")
    yield from (f"Warning: {warning}" for warning in report["warnings"])


def _success(arms: Sequence[Record]) -> Iterator[str]:
    partial = any(abs(arm["score"] - arm["success"]) > 1e-9 for arm in arms)
    rows = [
        [
            arm["name"],
            f"{arm['successes']}/{arm['tasks']}",
            f"{arm['success']:.0%} ({arm['interval'][0]:.0%} to {arm['interval'][1]:.0%})" if arm["tasks"] else "-",
            f"{arm['calls']:,.1f}",
            f"{arm['tokens']:,.0f}",
            _difference(arm, "difference"),
        ]
        for arm in arms
    ]
    yield from _table(["Arm", "Solved", "Success (95%)", "Calls", "Tokens", "Difference in points"], rows)
    if partial:
        rows = [[arm["name"], f"{arm['score']:.1%}", _difference(arm, "score_difference")] for arm in arms]
        yield from ("", *_table(["Arm", "Mean score", "Difference in points"], rows))


def _difference(arm: Record, key: str) -> str:
    if not (found := arm[key]):
        return "baseline" if arm["baseline"] else "-"
    mean, low, high = (f"{100 * value:+.0f}" for value in (found["mean"], *found["interval"]))
    return f"{mean} ({low} to {high})" + (", within noise" if found["within_noise"] else "")


def _details(report: Record) -> Iterator[str]:
    """Only the columns that have something to say."""
    arms, models = report["arms"], list(report["models"].values())
    columns = {
        "Model": models if len(set(models)) > 1 else [],
        "Over the default budget": list(map(str, report["over_default_budget"].values())),
        "Cost": ["-" if arm["cost"] is None else f"{arm['cost']:.4f}" for arm in arms],
        "Outcomes foreseen (checked)": [_percent(arm["checked_accuracy"]) for arm in arms],
        "Predictions true (self-reported)": [_percent(arm["prediction_accuracy"]) for arm in arms],
        "Surprise changed plan": [_percent(arm["plan_changed_after_surprise"]) for arm in arms],
        "Refusals": [str(arm["refusals"]["agent"]) for arm in arms],
        "Host's refusals": [str(arm["refusals"]["host"]) for arm in arms],
        "Told by grader": [str(arm["told_by_grader"]) for arm in arms],
        "Errors": [str(arm["errors"]) for arm in arms],
    }
    if shown := {name: cells for name, cells in columns.items() if set(cells) - {"-", "0"}}:
        yield from (
            "",
            *_table(["Arm", *shown], list(zip([arm["name"] for arm in arms], *shown.values(), strict=True))),
        )


def _analyses(analyses: Record, baseline: str) -> Iterator[str]:
    contests = {each["arm"]: each for each in analyses["diversity"] if each["tasks"]}
    rows = []
    for each in analyses["direction"]:
        contest = contests.get(each["arm"])
        rates = " / ".join(_percent(contest[name]) for name in ("win", "tie", "loss")) if contest else "-"
        rows.append([each["arm"], _number(each["score"]), rates])
    yield from ("", *_table(["Arm", "Direction (-1 to 3)", f"Diversity against {baseline}: win / tie / loss"], rows))
    rows = [
        [name, _number(found["across_runs"]), _number(found["across_arms"])]
        for name, found in analyses["correlation"].items()
    ]
    yield from ("", *_table(["Correlation with success", "Across runs", "Across arms"], rows))


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _table(header: list[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Plain lines, since a table that is fitted to a narrow terminal or a pipe loses digits."""
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        yield "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
