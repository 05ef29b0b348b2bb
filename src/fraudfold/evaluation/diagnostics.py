"""Reasons to doubt a result, found from the result itself."""

import math
from collections.abc import Iterator
from typing import Any

from fraudfold.findings import Finding
from fraudfold.metrics import parse_policy

Results = dict[str, Any]

FEW_FRAUDS, FEW_CLUSTERS = 100, 10


def doubts(results: Results) -> list[Finding]:
    """Every finding that the figures of results.json give grounds for."""
    # The gravest come first, as the report leads with only a few.
    about_the_model = (_too_good, _failed, _policy, _promise, _rivals, _overfit, _grid_edge)
    about_the_data = (_gaps, _maturity, _few, _drift, _newest, _blocking, _money)
    return [finding for check in (*about_the_model, *about_the_data) for finding in check(results)]


def _selected(results: Results) -> Results:
    return next(each for each in results["candidates"] if each["name"] == results["selected"])


def _total(results: Results, stage: str, count: str) -> float:
    values = [fold[count] for fold in results["folds"] if fold["stage"] == stage]
    return sum(values) / (len(values) if results["plan"]["strategy"] == "repeated" else 1)


def _far_apart(found: float, expected: float, *, factor: float, counts: float) -> bool:
    """Off by that factor, and by more than chance would explain for so many events."""
    low, high = sorted((found, expected))
    return high > factor * low and (high - low) / high * math.sqrt(counts) > 3


def _failed(results: Results) -> Iterator[Finding]:
    if failed := [each for each in results["candidates"] if each["error"]]:
        more = f" So did {len(failed) - 1} more." if failed[1:] else ""
        message = f"{failed[0]['name']} failed and could not be selected ({failed[0]['error']}).{more}"
        yield Finding("candidate_failed", message, "Correct its parameters, or leave it out of the search.")


def _gaps(results: Results) -> Iterator[Finding]:
    for stage in ("validation", "test"):
        values = _selected(results)[stage]["average_precision"]["folds"]
        if empty := values.count(None):
            left = len(values) - empty
            consequence = f"means over {left} of {len(values)} folds" if left else "undefined"
            yield Finding(
                "undefined_metric",
                f"There is no fraud in {empty} of {len(values)} {stage} folds, so average precision, ROC AUC "
                f"and recall are {consequence}.",
                "Lengthen the windows with --test.",
            )
    one_class = [f for f in results["folds"] if f["train_frauds"] in (0, f["train_rows"])]
    if one_class and results["kind"] != "evaluate":
        yield Finding(
            "nothing_to_learn",
            f"{len(one_class)} training windows hold only one class, so every row of those folds scores 0.",
            "Lengthen --train.",
        )


def _few(results: Results) -> Iterator[Finding]:
    counts = {stage: round(_total(results, stage, "frauds")) for stage in ("validation", "test")}
    clusters = results["fraud_clusters"]
    if min(counts.values()) < FEW_FRAUDS or clusters < FEW_CLUSTERS:
        bunched = (
            f", which amount to about {clusters:.0f} separate incidents"
            if clusters < counts["test"] / 2
            else ""
        )
        yield Finding(
            "few_frauds",
            f"The choice rests on {counts['validation']:,} frauds and the test figures on "
            f"{counts['test']:,}{bunched}.",
            "Go by the intervals, not the single figures. A longer export would narrow them.",
        )


def _too_good(results: Results) -> Iterator[Finding]:
    precision = _selected(results)["test"]["average_precision"]["mean"] or 0
    if precision > 0.98 and _total(results, "test", "frauds") >= 20:
        leading = results.get("importance")
        yield Finding(
            "suspected_leak",
            f"Average precision is {precision:.3f}, which real fraud rarely allows."
            + (f" The model leans most on {leading[0]['feature']}." if leading else ""),
            "Check that every input is known when the payment is made, and --exclude any that is not.",
        )


def _policy(results: Results) -> Iterator[Finding]:
    threshold = results["threshold"]
    policy = parse_policy(threshold["policy"])
    if threshold["value"] is None:
        yield Finding(
            "no_alerts_pay",
            "On the validation stage every threshold cost more than it saved, so the model raises no alerts.",
            "Check --alert-cost against your amounts, or improve the model.",
        )
    if policy.bounded is None or policy.bound is None:
        return
    name, nearest, realised = (
        policy.bounded.replace("_", " "),
        threshold["tuned"][policy.bounded],
        threshold["test"][policy.bounded],
    )
    if not threshold["reached"]:
        message = (
            f"No threshold meets {policy} on the validation stage. The nearest gives {name} "
            f"{nearest or 0:.3g}."
        )
        yield Finding("policy_unreachable", message, "Relax the bound, or improve the model.")
    elif realised is not None and policy.missed_by(realised):
        message = (
            f"The threshold met {policy} on the validation stage, but gave {name} {realised:.3g} on the "
            "test stage."
        )
        yield Finding(
            "policy_missed",
            message,
            "Leave a margin in the bound, and revisit the threshold as labels arrive.",
        )


def _promise(results: Results) -> Iterator[Finding]:
    missed = []
    for name in ("precision", "recall"):
        promised, found = results["threshold"]["validation"][name], results["intervals"].get(name)
        if (
            promised
            and found
            and found["high"]
            and found["high"] < promised
            and found["value"] < 0.75 * promised
        ):
            missed.append(f"{name} {found['value']:.0%}, not the {promised:.0%} promised")
    if missed:
        yield Finding(
            "promise_missed",
            f"On the test stage the threshold gave {', and '.join(missed)}.",
            "Plan on the test figures, and expect them to move as much again.",
        )


def _rivals(results: Results) -> Iterator[Finding]:
    selected = results["selected"]
    groups: dict[tuple[str, str], list[str]] = {}
    for each in results["comparisons"]:
        groups.setdefault((each["kind"], each["verdict"]), []).append(each["name"])

    def listed(names: list[str]) -> str:
        return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")

    unbeaten = [
        name for verdict in ("worse", "too close to call") for name in groups.get(("baseline", verdict), [])
    ]
    if unbeaten:
        yield Finding(
            "baseline_not_beaten",
            f"The test stage does not show {selected} to be better than {' or '.join(unbeaten)}.",
            "Do not switch on this evidence. Try more history or more informative columns.",
        )
    for each in results["comparisons"]:
        if each["reason"]:
            yield Finding(
                "no_verdict",
                f"There is no telling whether {selected} is better than {each['name']}. {each['reason']}",
                "Do not switch on this evidence. Only a trial of both on the same terms can tell.",
                "warning" if each["kind"] == "baseline" else "note",
            )
    if better := groups.get(("candidate", "worse")):
        yield Finding(
            "rival_better",
            f"{selected} won on validation, but {listed(better)} did clearly better on the test stage.",
            "Fraud may have changed between the stages. Use more folds, and choose again as labels arrive.",
        )
    if close := groups.get(("candidate", "too close to call")):
        message = f"On the test stage, {selected} is too close to call against {listed(close)}."
        remedy = "That does not make them equal: one may be well ahead. A longer export would tell more."
        yield Finding("close_call", message, remedy, "note")


def _grid_edge(results: Results) -> Iterator[Finding]:
    selected = _selected(results)
    for name, value in selected["params"].items():
        tried = {
            each["params"].get(name, value)
            for each in results["candidates"]
            if each["model"] == selected["model"]
        }
        numeric = all(isinstance(each, int | float) for each in tried)
        at_limit = value == 0 or (
            value == 1 and name in ("keep_genuine", "fraud_weight", "subsample", "colsample_bytree")
        )
        if numeric and len(tried) > 2 and value in (min(tried), max(tried)) and not at_limit:
            side = "largest" if value == max(tried) else "smallest"
            message = (
                f"The selected {name}={value} is the {side} value tried, so a better one may lie beyond it."
            )
            yield Finding("grid_edge", message, f"Widen the values of {name} in --model.", "note")


def _overfit(results: Results) -> Iterator[Finding]:
    selected = _selected(results)
    trained = selected.get("train", {}).get("test", {}).get("average_precision", {}).get("mean")
    assessed = selected["test"]["average_precision"]["mean"]
    if trained is not None and assessed is not None and trained - assessed > 0.2:
        yield Finding(
            "overfitting",
            f"Average precision is {trained:.2f} on the training rows and {assessed:.2f} on the test stage.",
            "Try a smaller or more regularised model, or a longer --train. The test figure is the one to "
            "expect.",
        )


def _drift(results: Results) -> Iterator[Finding]:
    frauds, rows = (
        {s: _total(results, s, count) for s in ("validation", "test")} for count in ("frauds", "rows")
    )
    if not all(rows.values()):
        return
    before, after = (frauds[stage] / rows[stage] for stage in frauds)
    if _far_apart(after, before, factor=1.5, counts=max(frauds.values())):
        yield Finding(
            "fraud_rate_drift",
            f"The fraud rate went from {before:.2%} on the validation stage to {after:.2%} on the test "
            "stage.",
            "Precision and probabilities move with the rate, so revisit the threshold regularly.",
        )
    promised, realised = (results["threshold"][part] for part in ("tuned", "test"))
    if promised["alerts"] and not realised["alerts"]:
        yield Finding(
            "alert_drift",
            f"The threshold never fired on the test stage; validation had {promised['alerts']:,.0f} alerts.",
            "Check whether the scores have changed, or work from a daily queue (fraudfold score --top-k).",
        )
    elif "alerts_per_day" in promised and _far_apart(
        realised["alerts_per_day"],
        promised["alerts_per_day"],
        factor=1.5,
        counts=max(promised["alerts"], realised["alerts"]),
    ):
        yield Finding(
            "alert_drift",
            f"The threshold raised {promised['alerts_per_day']:,.1f} alerts a day on validation, and "
            f"{realised['alerts_per_day']:,.1f} on the test stage.",
            "If your team's capacity is fixed, work from a daily queue (fraudfold score --top-k).",
        )


def _maturity(results: Results) -> Iterator[Finding]:
    maturity = results["plan"]["maturity"]
    if maturity and ((maturity["missing"] or 0) > 0.1 or not maturity["settled"]):
        message = (
            f"About {maturity['missing']:.0%} of the fraud in the last test window has not been reported "
            f"yet, and perhaps {maturity['missing_at_most']:.0%}."
            if maturity["settled"]
            else "The export is too young to show how late reports come, so many frauds may be missing."
        )
        remedy = (
            "Unreported frauds count as false alerts. Lengthen --delay, or export the labels again later."
        )
        yield Finding("immature_labels", message, remedy)


def _blocking(results: Results) -> Iterator[Finding]:
    lost = {
        kept: _total(results, "test", count)
        for kept, count in (("rows", "blocked"), ("frauds", "blocked_frauds"))
    }
    rows, frauds = (count / max(count + _total(results, "test", kept), 1) for kept, count in lost.items())
    if rows > 0.25 or frauds > 0.5:
        yield Finding(
            "heavy_blocking",
            f"Blocking cards with a reported fraud leaves out {rows:.0%} of the test rows and {frauds:.0%} "
            "of their frauds.",
            "If you do not block such cards, or --card is not a card, use --block off.",
        )


def _money(results: Results) -> Iterator[Finding]:
    if len(currencies := results["data"]["currencies"]) > 1:
        message = f"Amounts are in {len(currencies)} currencies, so there are no money figures."
        yield Finding(
            "mixed_currencies", message, "Give --amount a column converted to one currency.", "note"
        )


def _newest(results: Results) -> Iterator[Finding]:
    check = (results.get("model") or {}).get("newest")
    if check and _far_apart(
        check["alert_rate"],
        check["promised_alert_rate"],
        factor=2,
        counts=check["rows"] * max(check["alert_rate"], check["promised_alert_rate"]),
    ):
        yield Finding(
            "model_alert_rate",
            f"The saved model alerts on {check['alert_rate']:.2%} of the newest rows, where "
            f"validation had {check['promised_alert_rate']:.2%}.",
            "Watch its first days closely, and adjust with fraudfold score --threshold.",
        )
