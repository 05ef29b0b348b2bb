"""How well the scores order the test stage: curves, calibration, the daily queue, and what the model uses."""

from collections.abc import Iterator
from itertools import chain, cycle

from fraudfold.metrics.registry import title
from fraudfold.report import comparisons, sentences
from fraudfold.report.format import parameter_text, plural, spaced, thinned, threshold_text
from fraudfold.report.plots.axes import instant, log_axis, rows_axis, share_axis, time_axis
from fraudfold.report.plots.chart import Chart, Plotly, literal
from fraudfold.report.plots.colours import BASELINE_PENS, BLUE, CANDIDATE_PENS, REFERENCE_PEN, SHARES, Pen
from fraudfold.report.plots.marks import bars, line, rings
from fraudfold.results.schema import Curve, Number, RunResult

MOST_FEATURES, MOST_DAYS = 12, 2000
_WHOLE = [0, 1.02]
_PRECISION_RECALL = "recall %{x}<br>precision %{y}"
_ROC = "recall %{y}<br>false-positive rate %{x}"


def curves(results: RunResult) -> Iterator[Chart]:
    """Precision-recall and ROC curves of the leading candidates and the baselines."""
    if not (found := results.charts.curves):
        return
    shared = comparisons.shared_words(results)
    candidates = [each for each in found if each.kind == "candidate"]
    baselines = comparisons.live_first(each for each in found if each.kind == "baseline")
    names = [comparisons.short_name(each.name, shared) for each in candidates]
    names[0] += " (selected)" if results.candidates[1:] else ""
    names += [comparisons.baseline_name(each.name) for each in baselines]
    pens = chain(CANDIDATE_PENS[: len(candidates)], cycle(BASELINE_PENS))
    precision_recall, roc = [], []
    for place, (name, curve, pen) in enumerate(zip(names, candidates + baselines, pens, strict=False)):
        recall, precision = [0, *curve.recall], [curve.precision[0], *curve.precision]
        text = _thresholds(results, curve)
        # A straight line between two thresholds would claim a precision that neither has.
        steps = line(name, recall, precision, pen, zorder=-place, **_hover(name, text, _PRECISION_RECALL))
        steps["line"]["shape"] = "vh"
        precision_recall.append(steps)
        roc.append(line(name, [0, *curve.fpr], recall, pen, zorder=-place, **_hover(name, text, _ROC)))
    rate = candidates[0].precision[-1]
    precision_recall.append(line("random order", [0, 1], [rate, rate], REFERENCE_PEN, zorder=-len(names)))
    roc.append(line("random order", [0, 1], [0, 1], REFERENCE_PEN, zorder=-len(names)))
    if (chosen := results.threshold.test).precision is not None:
        name, text = "chosen threshold", [_alert_at(results, results.threshold.value, results.winner.reverse)]
        precision_recall.append(
            rings(name, [chosen.recall], [chosen.precision], **_hover(name, text, _PRECISION_RECALL))
        )
        roc.append(rings(name, [chosen.fpr], [chosen.recall], **_hover(name, text, _ROC)))
    caught = share_axis("Frauds caught (recall)", range=_WHOLE)
    note = "Up and to the right is better."
    if len(candidates) < sum(bool(each.threshold) for each in results.candidates):
        note += f" Showing the {len(candidates)} candidates that did best on validation."
    right = share_axis("Alerts that are fraud (precision)")
    yield Chart("precision_recall", "Precision and recall", precision_recall, caught, right, note, 340)
    wrong = share_axis("Genuine payments alerted (false-positive rate)", range=[-0.03, 1.02])
    note = "With rare fraud, only the left edge is affordable."
    yield Chart("roc", "ROC curve", roc, wrong, caught, note, 340)


def _hover(name: str, thresholds: list[str], figures: str) -> Plotly:
    """The name goes inside the label: beside it, a long one pushes the label away from its point."""
    template = f"{literal(name, width=36)}<br>%{{text}}{figures}<extra></extra>"
    return {"text": thresholds, "hovertemplate": template}


def _thresholds(results: RunResult, curve: Curve) -> list[str]:
    """The threshold at each point drawn. The start has none, nor has any point of older results."""
    scorers = results.candidates if curve.kind == "candidate" else results.baselines
    reverse = any(each.reverse for each in scorers if each.name == curve.name)
    return [
        "",
        *([_alert_at(results, each, reverse) for each in curve.threshold] or [""] * len(curve.recall)),
    ]


def _alert_at(results: RunResult, threshold: Number, reverse: bool) -> str:
    if results.threshold.rank_by != "score":
        return f"{sentences.ranked_by(results)} {threshold_text(threshold)}<br>"
    return f"score {'≤' if reverse else '≥'} {threshold_text(threshold, reverse=reverse)}<br>"


def calibration(results: RunResult) -> Iterator[Chart]:
    """The fraud rate seen against the one predicted."""
    found = results.calibration
    groups = [each for each in found.reliability if each.predicted and each.observed]
    if not groups:
        return
    predicted, observed = [each.predicted for each in groups], [each.observed for each in groups]
    ends = [min(predicted + observed) / 1.5, min(max(predicted + observed) * 1.5, 1)]
    sizes = [f"{plural(each.frauds, 'fraud')} in {plural(each.rows, 'row')}" for each in groups]
    data = [
        line("perfect", ends, ends, REFERENCE_PEN, hoverinfo="skip"),
        line("test stage", predicted, observed, Pen(BLUE), dots=True, text=sizes),
    ]
    note = (
        "Above the dotted line there is more fraud than predicted. "
        f"Brier score {parameter_text(found.brier)}, log loss {parameter_text(found.log_loss)}."
    )
    if empty := len(found.reliability) - len(groups):
        note += f" Not drawn: {plural(empty, 'group')} without fraud."
    x, y = (log_axis(words, ends, tickformat=".3~p") for words in ("Predicted probability", "Fraud rate"))
    yield Chart("calibration", "Can the probabilities be believed?", data, x, y, note, 400)


def queue(results: RunResult) -> Iterator[Chart]:
    """Precision among each day's most suspect cards: day by day, and against how many are checked."""
    if not (everyday := results.charts.daily):
        return
    daily, by_k = spaced(everyday, MOST_DAYS), results.charts.by_k
    by_card = any(isinstance(day.card_precision, float) for day in daily)
    unit, key = ("cards", "card_precision") if by_card else ("transactions", "precision")
    k, pen = daily[0].k, SHARES["precision"]
    if len(daily) > 1:
        days = [instant(day.day, results) for day in daily if day.day]
        data = [bars(title(key), days, [getattr(day, key) for day in daily], pen.colour, showlegend=False)]
        heading = f"Checking the top {k:,} {unit} each day"
        y = share_axis(f"Checked {unit} that are fraudulent")
        note = thinned(len(everyday), MOST_DAYS, "days")
        yield Chart("daily", heading, data, time_axis(results), y, note)
    sizes = [row.k for row in by_k]
    precision = [getattr(row, key) for row in by_k]
    data = [line(f"checked {unit} that are fraudulent", sizes, precision, pen, dots=True)]
    if by_card:
        recall = [row.card_recall for row in by_k]
        data.append(line("fraudulent cards found", sizes, recall, SHARES["recall"], dots=True))
    x = log_axis(f"{unit.capitalize()} checked per day", sizes)
    yield Chart("by_k", f"Checking more or fewer {unit}", data, x, share_axis("Mean over days"))


def importance(results: RunResult) -> Iterator[Chart]:
    """The features that the selected model leans on most."""
    used = [each for each in results.importance or [] if each.share]
    if not (top := used[:MOST_FEATURES]):
        return
    names, shares = [each.feature for each in top], [each.share for each in top]
    texts = [literal(name) for name in names]
    hover: Plotly = {"hovertext": texts, "hovertemplate": "%{hovertext}: %{x}<extra></extra>"}
    data = [bars("importance", shares, range(len(top)), BLUE, orientation="h", showlegend=False, **hover)]
    note = "The model’s own measure or, where it has none, how far scores move when a feature is shuffled."
    if used[MOST_FEATURES:]:
        note += f" Showing the top {len(top)} of the {len(used):,} features it uses."
    x, y = share_axis("Share of importance"), rows_axis("", names, width=24)
    yield Chart("importance", "What the model leans on", data, x, y, note, 400)
