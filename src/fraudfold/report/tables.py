"""The tables that the terminal and the page share."""

from dataclasses import asdict

from fraudfold.metrics.registry import title
from fraudfold.options import listed
from fraudfold.report import comparisons, sentences
from fraudfold.report.format import (
    bracketed,
    count,
    figure,
    moment,
    parameter_text,
    quantity,
    spaced,
    span,
    thinned,
)
from fraudfold.report.outcomes import MEASURES, outcomes, shown_measures, unsteady_sentence
from fraudfold.report.text_table import TextTable
from fraudfold.results.schema import CandidateResult, Overview, RunResult, ScorerKind, ScorerResult, Study

# A comparison's verdict is on the selected candidate, but a row is read as being about its own.
_THEIRS = {"better": "worse", "worse": "better"}


def candidates(results: RunResult, *, most: int, brief: bool = False) -> TextTable:
    """The candidates in the order given, or the best `most` of more, and then the baselines.

    `brief` shortens names and headings for a narrow screen, and leaves out the verdicts.
    """
    chosen, everyone = results.winner, results.candidates
    capped = len(everyone) > most
    shown = results.ranked()[:most] if capped else everyone
    metrics = comparisons.leading_metrics(results, ks=1 if brief else 3)
    shared = comparisons.shared_words(results) if brief else []
    verdicts = {(c.kind, c.name): _THEIRS.get(c.verdict, c.verdict) for c in results.comparisons}
    sums = [name for name in ("saved_per_month", "caught_per_month") if name in results.threshold.test][:1]
    sums = sums if results.threshold.rank_by == "expected_loss" else []
    judged, timed = bool(verdicts) and not brief, chosen.fit_seconds is not None

    def heading(stage: str, metric: str) -> str:
        words = title(metric)
        return f"{stage}\n{words.replace('average', 'avg').replace('precision', 'prec.') if brief else words}"

    def row(each: ScorerResult, kind: ScorerKind, name: str) -> list[str]:
        if each.threshold is None:
            return [name, "failed" if each.error else "dropped"]
        test = [each.test.get(metric) for metric in metrics]
        cells = [name, figure(each.selection["validation"]), *(figure(t.mean if t else None) for t in test)]
        # A figure bought by breaking the bound says nothing beside those that kept it.
        if results.selection.metric in each.threshold.test and not each.threshold.reached:
            cells[1] = "off policy"
        if results.plan.folds > 1 and test[0] and test[0].std is not None:
            cells[2] += f" ±{test[0].std:.3f}"
        cells += [quantity(each.threshold.test[n]) if each.threshold.reached else "off policy" for n in sums]
        if chosen.train:
            trained = each.train.get("test", {}).get("average_precision")
            cells.append(figure(trained.mean) if trained else "")
        if timed:
            cells.append("" if each.fit_seconds is None else f"{each.fit_seconds:.1f}s")
        return [*cells, verdicts.get((kind, each.name), "")] if judged else cells

    headings = [" ".join(shared) if brief else "candidate", heading("validation", results.selection.metric)]
    headings += [heading("test", metric) for metric in (*metrics, *sums)]
    more = {heading("training", "average_precision"): chosen.train, "fit\ntime": timed}
    headings += [words for words, wanted in (more | {"against the\nselected one": judged}).items() if wanted]
    rows = [row(each, "candidate", comparisons.short_name(each.name, shared)) for each in shown]
    for each in comparisons.live_first(results.baselines):
        rows.append(row(each, "baseline", each.name if brief else f"{each.name} (baseline)"))
    note = f"The best {most} of {len(everyone):,} candidates; results.json has all." if capped else ""
    note = f"{note} {sentences.dropped_sentence(results)}".strip()
    spare = ("fit\ntime", heading("test", "roc_auc"))
    return TextTable(headings, rows, marked=shown.index(chosen), note=note, spare=spare)


def weight_sweep(results: RunResult) -> list[CandidateResult]:
    """The best candidate at each fraud weight, lightest first; none unless several weights were tried."""
    best: dict[object, CandidateResult] = {}
    for each in results.ranked():
        if "fraud_weight" in each.params and each.at_half:
            best.setdefault(each.params["fraud_weight"], each)
    order = sorted(best, key=lambda weight: weight if isinstance(weight, int | float) else float("inf"))
    return [best[weight] for weight in order] if len(best) > 1 else []


def weights(results: RunResult, *, most: int) -> TextTable | None:
    """Test figures over fraud weights, at the model's own 0.5 and at the tuned threshold."""
    if not (swept := weight_sweep(results)):
        return None
    names = ("precision", "recall", "f1")
    headings = ["fraud_weight", *(f"at 0.5\n{title(name)}" for name in names)]
    headings += [f"tuned\n{title(name)}" for name in ("threshold", *names)]
    chosen, shown = results.winner, spaced(swept, most)
    if chosen in swept and chosen not in shown:
        others = [each for each in swept if each is not chosen]
        shown = sorted([chosen, *spaced(others, most - 1)], key=swept.index)
    rows = []
    for each in shown:
        if tuned := each.threshold:
            values = [*(each.at_half["test"][n] for n in names), tuned.value, *(tuned.test[n] for n in names)]
            rows.append([parameter_text(each.params["fraud_weight"]), *map(figure, values)])
    marked = shown.index(chosen) if chosen in shown else None
    return TextTable(headings, rows, marked=marked, note=thinned(len(swept), most, "weights"))


def expectations(results: RunResult) -> TextTable:
    """What was expected of the threshold, what it gave, and how far that varied between the test folds."""
    rows, headings = [], ["", "expected", "test (95% interval)", "range over folds"]
    for each in outcomes(results):
        values = [value for value in each.folds["test"] if value is not None]
        spread = span(min(values, default=None), max(values, default=None), each.formatter)
        rows.append([each.words, each.formatter(each.expected), bracketed(each.test, each.formatter), spread])
    width = 4 if results.plan.folds > 1 else 3
    return TextTable(headings[:width], [row[:width] for row in rows], note=unsteady_sentence(results))


def segments(results: RunResult) -> TextTable | None:
    """Each segment's test figures at the shared threshold."""
    if not (found := results.segments):
        return None
    measures = shown_measures(results)
    headings = [found.column, "rows", "frauds", "average\nprecision"]
    headings += [_halved(words) for words, _ in measures.values()]
    rows = []
    for each in found.rows:
        segment = sentences.segment_name(each, found) + (" †" if each.thin else "")
        figures = [figure(each.average_precision), *(spell(each[n]) for n, (_, spell) in measures.items())]
        rows.append([segment, count(each.rows), count(each.frauds), *figures])
    note = "† Too few frauds to go by." if any(each.thin for each in found.rows) else ""
    return TextTable(
        headings,
        rows,
        note=note,
        spare=("average\nprecision", "rows", "reviews\nper day", "declines\nper day"),
    )


def arms(study: Study) -> TextTable:
    """Each arm's test figure, the verdict against the reference arm, and what its alerts would catch."""
    metric, point = study.metric, study.arms[0].threshold
    shown = ("alerts_per_day", "recall", "value_recall", "saved_per_month")
    names = [name for name in shown if point and name in point]
    rows = []
    for arm in study.arms:
        verdict = arm.against_reference.verdict if arm.against_reference else ""
        at_threshold = (MEASURES[name][1](arm.threshold[name]) for name in names if arm.threshold)
        rows.append([arm.name, bracketed(arm), verdict, *at_threshold])
    headings = [sentences.STUDIED[study.kind], f"{title(metric)}\n(95% interval)"]
    headings += [f"against\n{study.reference}", *(_halved(MEASURES[name][0]) for name in names)]
    note = "Every arm decides as the backtest does, with its scores put on the backtest's scale."
    marked = [arm.name for arm in study.arms].index(study.reference)
    return TextTable(headings, rows, marked=marked, note=note if names else "")


def decay(study: Study, *, most: int) -> TextTable | None:
    """At each age, frozen models beside fresh ones on the same windows."""
    if not (ages := study.decay):
        return None
    metric = study.metric
    rows = [
        [age.age, count(age.windows), figure(age.frozen.get(metric)), figure(age.fresh.get(metric))]
        for age in spaced(ages, most)
    ]
    headings = ["model age", "windows", *(f"{words}\n{title(metric)}" for words in ("frozen", "retrained"))]
    return TextTable(headings, rows, note=thinned(len(ages), most, "ages"))


def folds(results: RunResult, *, most: int) -> TextTable:
    """Each fold's rows, and what the threshold gave on them."""
    everyone = results.folds
    dated, trained = bool(everyone[0].start), results.kind != "evaluate"
    counts = {"train_rows": "training\nrows", "train_frauds": "training\nfrauds"} if trained else {}
    counts |= {"rows": "assessed\nrows", "frauds": "assessed\nfrauds"}
    if any(fold.blocked for fold in everyone):
        counts["blocked"] = "cards already\nreported: rows"
    measures = list(outcomes(results))
    rows = []
    for fold in spaced(everyone, most):
        start = [moment(fold.start, results)] if fold.start else []
        sizes = (count(getattr(fold, name)) for name in counts)
        figures = (each.formatter(each.folds[fold.stage][fold.fold]) for each in measures)
        rows.append([f"{fold.stage} {fold.fold + 1}", *start, *sizes, *figures])
    headings = ["fold", "from"] if dated else ["fold"]
    headings += [*counts.values(), *(_halved(each.words) for each in measures)]
    return TextTable(headings, rows, note=thinned(len(everyone), most, "folds"))


def roles(results: Overview) -> TextTable:
    """Each role that is filled, and why so. A label can do without a column."""
    columns, why = asdict(results.data.roles), results.data.reasons
    filled = {role: names for role, names in columns.items() if names or role in why}
    rows = [(title(role), ", ".join(listed(names)), why.get(role, "")) for role, names in filled.items()]
    return TextTable(["role", "column", "why"], rows, left=3)


def _halved(heading: str) -> str:
    """A heading on two lines, broken at the space nearest its middle."""
    spaces = [place for place, letter in enumerate(heading) if letter == " "]
    if len(heading) < 10 or not spaces:
        return heading
    middle = min(spaces, key=lambda place: abs(2 * place - len(heading)))
    return f"{heading[:middle]}\n{heading[middle + 1 :]}"
