"""A run in ten seconds of reading."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from fraudfold.metrics import parse_policy
from fraudfold.report import phrases
from fraudfold.report.console import facts, table, text
from fraudfold.report.phrases import Results, figure, percent, title, with_interval

MOST_CANDIDATES = 12


def setting(results: Results) -> RenderableType:
    """The data, roles and plan: all that is known before fitting."""
    data = results["data"]
    roles = [
        f"{role.replace('_', ' ')}: {', '.join(name) if isinstance(name, list) else name}"
        for role, name in data["roles"].items()
        if name
    ]
    return facts(
        [
            ("Data", f"{data['name']}: {phrases.data_sentence(results)}"),
            ("Columns", "; ".join(roles)),
            ("Left out", phrases.left_out_sentence(results)),
            ("Plan", phrases.plan_sentence(results) if results.get("plan") else ""),
        ]
    )


def outcome(results: Results) -> RenderableType:
    """The candidates, the decision, what to expect of it, and the findings."""
    parts = [
        _candidates(results),
        *_weights(results),
        facts(_decision(results)),
        *_segments(results),
        *_study(results),
    ]
    if results["findings"]:
        parts.append(findings(results["findings"]))
    return Group(*(piece for part in parts for piece in (Text(), part)))


def findings(found: list[dict[str, Any]]) -> RenderableType:
    """Warnings with their remedies; notes as they are."""
    lines = []
    for finding in found:
        warning = finding["level"] == "warning"
        line = text(finding["message"], "yellow" if warning else "")
        lines.append(
            (finding["level"].capitalize(), line + text(f" {finding['remedy']} [{finding['code']}]", "dim"))
        )
    return facts(lines)


def _candidates(results: Results) -> RenderableType:
    by, chosen = results["selection"]["metric"], phrases.selected(results)
    at_k = next((name for name in chosen["test"] if "@" in name), None)
    metrics = list(dict.fromkeys(filter(None, ("average_precision", "roc_auc", at_k))))
    trained, timed = "train" in chosen, "fit_seconds" in chosen
    shown = results["candidates"]
    if len(shown) > MOST_CANDIDATES:
        target = chosen["selection"]["validation"]
        nearest = sorted(
            shown,
            key=lambda each: (
                1e300 if (v := each.get("selection", {}).get("validation")) is None else abs(v - target)
            ),
        )
        shown = [chosen, *(each for each in nearest if each is not chosen)][:MOST_CANDIDATES]

    def row(each: Results, suffix: str = "") -> list[str]:
        name = f"{'*' if each is chosen else ' '} {each['name']}{suffix}"
        if each["error"]:
            return [name, "failed"]
        test = [each["test"].get(metric, {}) for metric in metrics]
        spread = (
            f" ±{test[0]['std']:.3f}" if results["plan"]["folds"] > 1 and test[0]["std"] is not None else ""
        )
        cells = [
            figure(each["selection"]["validation"]),
            figure(test[0]["mean"]) + spread,
            *(figure(t.get("mean")) for t in test[1:]),
        ]
        if trained:
            cells.append(
                figure(each["train"]["test"].get("average_precision", {}).get("mean"))
                if "train" in each
                else ""
            )
        return [name, *cells, *([f"{each['fit_seconds']:.1f}s"] if "fit_seconds" in each else [])]

    def heading(stage: str, metric: str) -> str:
        return f"{stage}\n{title(metric).replace('average', 'avg').replace('card precision', 'card prec.')}"

    headings = ["", heading("validation", by), *(heading("test", metric) for metric in metrics)]
    headings += [heading("training", "average_precision")] * trained + ["fit"] * timed
    rows = [row(each) for each in shown]
    if hidden := len(results["candidates"]) - len(shown):
        rows.append([f"  and {hidden} more in results.json"])
    rows += [row(each, " (baseline)") for each in results["baselines"]]
    return table(headings, rows, bold=shown.index(chosen))


def _weights(results: Results) -> Iterator[RenderableType]:
    swept = [each for each in results["candidates"] if "fraud_weight" in each["params"] and "at_half" in each]
    if len(swept) > 1:
        names = ("precision", "recall", "f1")
        headings = [
            "Test stage",
            *(f"at 0.5\n{title(n)}" for n in names),
            "tuned\nthreshold",
            *(f"tuned\n{title(n)}" for n in names),
        ]
        rows = [
            [
                each["name"],
                *(figure(each["at_half"]["test"][name]) for name in names),
                figure(each["threshold"]["value"]),
                *(figure(each["threshold"]["test"][name]) for name in names),
            ]
            for each in swept[: 2 * MOST_CANDIDATES]
        ]
        yield table(headings, rows)


def _decision(results: Results) -> Iterator[tuple[str, Any]]:
    selection, threshold = results["selection"], results["threshold"]
    choice = text(results["selected"], "bold")
    if selection["best_in_hindsight"] != results["selected"]:
        choice += text(
            f". In hindsight {selection['best_in_hindsight']} had {figure(selection['cost'])} better {title(selection['metric'])}."
        )
    elif len(results["candidates"]) > 1:
        choice += text(", also the best in hindsight.")
    yield "Selected", choice
    yield "Verdict", " ".join(phrases.verdicts(results))
    ranking = f"Average precision {with_interval(results, 'average_precision')}"
    ranking += ", which is optimistic." if phrases.optimistic(results) else "."
    if claimed := results.get("shuffled"):
        ranking += f" A shuffled split would have claimed {figure(claimed['average_precision'])}."
    yield "Ranking", ranking
    yield "Threshold", phrases.threshold_sentence(results)

    spellings = {
        "alerts_per_day": ("alerts per day", figure),
        "precision": ("alerts that are fraud", percent),
        "recall": ("frauds caught", percent),
        "value_recall": ("fraud value caught", percent),
        "savings": ("savings", percent),
        "cost": ("cost", figure),
    }
    bounded = parse_policy(threshold["policy"]).bounded
    if bounded and bounded not in spellings:
        spellings[bounded] = title(bounded), percent
    folds = [fold for fold in threshold["folds"] if fold["stage"] == "test"]
    folds = folds if 1 < len(folds) <= 6 else []
    rows = [
        [
            words,
            spell(threshold["validation"][name]),
            with_interval(results, name, spell),
            *(spell(fold[name]) for fold in folds),
        ]
        for name, (words, spell) in spellings.items()
        if name in threshold["test"]
    ]
    yield (
        "",
        table(["", "promised", "test (95% interval)", *(f"fold {fold['fold'] + 1}" for fold in folds)], rows),
    )


def _segments(results: Results) -> Iterator[RenderableType]:
    if not (segments := results["segments"]):
        return
    spellings = {
        "alerts_per_day": figure,
        "precision": percent,
        "recall": percent,
        "value_recall": percent,
        "savings": percent,
    }
    names = [name for name in spellings if name in results["threshold"]["test"]]
    rows = [
        [
            each["value"] + " (thin)" * each["thin"],
            f"{each['rows']:,}",
            f"{each['frauds']:,}",
            figure(each["average_precision"]),
            *(spellings[name](each[name]) for name in names),
        ]
        for each in segments["rows"]
    ]
    yield table(
        [segments["column"].replace("\n", " "), "rows", "frauds", "avg precision", *map(title, names)], rows
    )


def _study(results: Results) -> Iterator[RenderableType]:
    if not (study := results.get("study")):
        return
    metric = study["metric"]
    others = [name for name in study["arms"][0]["test"] if name != metric][:2]
    rows = [
        [
            arm["name"],
            f"{figure(arm['value'])} ({figure(arm['low'])} to {figure(arm['high'])})",
            *(figure(arm["test"][name]["mean"]) for name in others),
            arm["against_reference"]["verdict"] if arm["against_reference"] else "",
        ]
        for arm in study["arms"]
    ]
    yield table([study["kind"], title(metric), *map(title, others), f"against {study['reference']}"], rows)
    if study["decay"]:
        ages = [
            [age["age"], age["windows"], figure(age["frozen"][metric]), figure(age["fresh"][metric])]
            for age in study["decay"]
        ]
        yield table(["model age", "windows", f"frozen {title(metric)}", "retrained"], ages)
    yield facts([("Study", text(study["sentence"], "bold"))])
