"""The sentences that the terminal and the page share."""

import math

from fraudfold.durations import parse_duration
from fraudfold.metrics.registry import title
from fraudfold.report.format import (
    capital,
    count,
    figure,
    first_few,
    moment,
    percent,
    plural,
    quantity,
    span,
    threshold_text,
)
from fraudfold.results import policy_words
from fraudfold.results.schema import (
    ArmResult,
    Dropped,
    MaturitySummary,
    Overview,
    RunResult,
    Segment,
    Segments,
    Study,
    Threshold,
)
from fraudfold.validation.period import MONTH

STUDIED = {"delay": "label delay", "train": "training length", "retrain": "retraining interval"}


def data_sentence(results: Overview) -> str:
    """Size, fraud rate and span."""
    data = results.data
    parts = [f"{data.rows:,} rows"]
    if labelled := data.rows - data.unknown:
        parts.append(f"{data.frauds:,} frauds ({percent(data.frauds / labelled)})")
    unused = {"unknown": data.unknown, "set aside": data.set_aside}
    parts += [f"{rows:,} {words}" for words, rows in unused.items() if rows]
    if data.first and data.last:
        first, last = moment(data.first.date(), results), moment(data.last.date(), results)
        parts.append(f"{first} to {last}" + (f" ({data.timezone})" if data.timezone else ""))
    return ", ".join(parts)


def plan_sentence(results: Overview) -> str:
    """The lengths of a fold, and where the test stage lies."""
    if (plan := results.plan) is None:
        return ""
    if plan.test_start is None:
        if plan.strategy == "halves":
            return "Choose on a random half of the rows, check on the other."
        return f"{capital(plan.strategy)} splits, which ignore time."
    cut = f"shortened from {plan.full_delay}" if plan.full_delay else "shortened"
    sources = {"given": "", "shortened": f" ({cut} to leave enough to test on)"}
    source = sources.get(plan.delay_source, f" ({plan.delay_source})")
    steps = [f"wait {plan.delay}{source} for labels", f"assess {plan.test}"]
    if plan.train:
        steps.insert(0, "train on all history" if plan.train == "all" else f"train on {plan.train}")
    unit, start = "repeat" if plan.strategy == "repeated" else "fold", moment(plan.test_start, results)
    folds, sentences = plural(plan.validation_folds or plan.folds, unit), [f"{capital(', '.join(steps))}."]
    if plan.strategy == "training":
        sentences.append(
            f"{plural(plan.folds, unit)} to test from {start}. No model is selected. The threshold is "
            f"cross-validated on {folds} of the training period, with no wait for labels, so validation "
            "figures can be optimistic: go by the test stage."
        )
    else:
        job = "to select on" if plan.selects else "to set the threshold on (too few frauds to select)"
        sentences.append(f"{folds} {job}, then {plan.folds} to test from {start}.")
    if plan.period:
        period = plan.period
        if plan.monthly:
            period = (
                f"{plural(parse_duration(period, 'period') // MONTH, 'calendar month')} (shown as {period})"
            )
        sentences.append(
            f"Each date stands for {period}: the wait runs from its end, and there is no daily queue."
        )
    if plan.block and results.data.roles.card:
        sentences.append(f"Cards already reported in the last {plan.block} are left out.")
    return " ".join(sentences)


def evidence_sentence(results: RunResult) -> str:
    """What the test figures were measured on, and what in those dates they leave out."""
    start, end = results.stage_folds("test")[0].start, results.folds[-1].end
    frauds, rows = results.total("test", "frauds"), results.total("test", "rows")
    blocked, unknown = results.total("test", "blocked_frauds"), results.total("test", "unknown")
    sentence = f"Tested on {plural(frauds, 'fraud')} in {plural(rows, 'transaction')}"
    if start and end:
        first, last = moment(start, results), moment(end, results)
        sentence += f" from {first} until {last}"
        sentence += "." if results.rules_only else ", which had no part in the choice."
    else:
        sentence += ", split without regard to time."
    if unknown:
        sentence += f" Declined or unlabelled, {count(unknown)} more count only as alerts."
    if blocked:
        whole = f"Those dates {'otherwise ' if unknown else ''}hold {plural(frauds + blocked, 'fraud')}"
        sentence += f" {whole}, but {count(blocked)} were on cards already reported."
    return sentence


def threshold_sentence(results: RunResult) -> str:
    """When the model alerts."""
    if results.rules_only:
        return "Alert where any rule holds."
    threshold, reverse = results.threshold, results.reversed
    aim = policy_words.aim(threshold.parsed_policy)
    chosen = f"{'chosen for' if threshold.reached else 'the nearest to'} {aim}"
    if threshold.rank_by == "expected_loss":
        return _decision_in_money(threshold, chosen, aim)
    rule = f"{ranked_by(results)} {threshold_text(threshold.value, reverse=reverse)}"
    sentence = f"{'No alerts' if threshold.value is None else rule}, {chosen}."
    if threshold.tuned.threshold != threshold.value:
        tuned = threshold_text(threshold.tuned.threshold)
        sentence += f" It was {tuned} on validation, and is moved to suit the saved model's scale."
    return sentence


def _decision_in_money(threshold: Threshold, chosen: str, aim: str) -> str:
    policy, cost = threshold.parsed_policy, threshold.alert_cost or 0
    bar = f"≥ {threshold_text(threshold.value)}, {chosen}"
    if policy.limits_reviews and math.isclose(threshold.value or 0, cost, abs_tol=1e-300):
        bar = f"above the {cost:,.10g} that a check costs" if cost else "above zero"
        bar += f" (on validation, that kept to {aim})" if policy.needs_days else ""
    if threshold.decline_cost is None:
        loss = "(amount + fee)" if threshold.fraud_fee else "amount"
        return f"Alert where the expected loss, probability × {loss}, is {bar}."
    return (
        f"Review where the expected costs of allowing and of declining are both {bar}. Otherwise take the "
        "cheaper of those two."
    )


def ranked_by(results: RunResult) -> str:
    """The words before a threshold."""
    if results.threshold.rank_by == "score":
        return (
            "Alert at rules fired ≥"
            if results.rules_only
            else f"Alert at score {'≤' if results.reversed else '≥'}"
        )
    return "Review at expected cost ≥" if results.threshold.decline_cost else "Alert at expected loss ≥"


def that_were_tested(results: RunResult, lead: str = "") -> str:
    """Words that keep a claim off the candidates that lost a race."""
    return f"{lead} that were tested" * any(each.dropped for each in results.candidates)


def immature_sentence(results: RunResult) -> str:
    """How the selected candidate's training differs from the folds' windows."""
    if not results.winner.params.get("immature"):
        return ""
    return (
        "The selected model also trains on the wait for labels, up to its last week (immature), and takes "
        "payments with no report yet as genuine. The folds' training windows and counts leave those rows out."
    )


def hindsight_sentence(results: RunResult) -> str:
    """What it cost to choose without seeing the test stage."""
    selection = results.selection
    if sum(not each.dropped for each in results.candidates) == 1 or selection.cost is None:
        return ""
    among = that_were_tested(results, " of those")
    if selection.best_in_hindsight == results.selected:
        return f"It is also the best in hindsight{among}."
    gain = figure(selection.cost) if round(selection.cost, 3) else "less than 0.001"
    lead = f"In hindsight,{among}," if among else "In hindsight"
    return f"{lead} {selection.best_in_hindsight} was ahead by {gain} in {title(selection.metric)}."


def dropped_sentence(results: RunResult) -> str:
    """What the candidates that lost a race had reached."""
    rounds: dict[int, list[Dropped]] = {}
    for dropped in filter(None, (each.dropped for each in results.candidates)):
        rounds.setdefault(dropped.folds, []).append(dropped)
    parts = []
    for folds, some in sorted(rounds.items()):
        values = [each.value for each in some if each.value is not None]
        reached = (
            figure(values[0])
            if len(values) == 1
            else span(min(values, default=None), max(values, default=None), figure)
        )
        where = "the newest fold" if folds == 1 else f"the newest {folds} folds"
        parts.append(
            f"{len(some):,} at {reached} on {where}, where the best had {figure(some[0].leader_value)}"
        )
    by = title(results.selection.metric)
    return f"Dropped on validation {by}, and so not tested: {'; '.join(parts)}." if parts else ""


def maturity_sentence(maturity: MaturitySummary | None) -> str:
    """How soon frauds are reported."""
    if maturity is None:
        return "No report times, so every fraud is taken to be known after the delay."
    share = maturity.share
    steps = [f"{percent(share[days])} in {days}d" for days in (1, 3, 7, 14, 30, 60, 90) if days < len(share)]
    if maturity.reports:
        subject = f"{maturity.reports:,} frauds"
        if maturity.incidents and maturity.incidents != maturity.reports:
            subject = f"{maturity.incidents:,} incidents ({subject})"
        steps.append(f"all in {len(share) - 1}d")
        sentence = f"Of {subject} reported so far: {', '.join(steps)}."
    else:
        sentence = (
            "No report times, but the fraud rate falls off among the newest rows as if frauds were "
            f"reported: {', '.join(steps)}. If the labels are older than the transactions, give --as-of."
        )
    if maturity.missing is not None:
        most = maturity.missing_at_most
        bound = "" if most is None else f", and perhaps {percent(most)}"
        sentence += f" The last test window may still lack {percent(maturity.missing)} of its fraud{bound}."
    return sentence


def segment_name(segment: Segment, segments: Segments) -> str:
    """A segment's value, after its column where there are several."""
    column = segment.column or segments.column
    return segment.value if column == segments.column else f"{column}: {segment.value}"


def optimistic(results: RunResult) -> bool:
    """Whether the plan itself flatters the model."""
    return any(finding.code in ("short_delay", "shuffled_split") for finding in results.findings)


def left_out_sentence(results: Overview) -> str:
    """The columns that no model sees, grouped by reason."""
    by_reason: dict[str, list[str]] = {}
    for column, reason in results.dropped.items():
        by_reason.setdefault(reason, []).append(column)
    return "; ".join(f"{first_few(columns, 8)} ({reason})" for reason, columns in by_reason.items())


def shown_arm_sentence(results: RunResult, study: Study) -> str:
    """Which arm the other figures belong to."""
    plan = results.plan
    own = {"delay": plan.delay, "train": plan.train, "retrain": plan.test}[study.kind]
    which = f"the arm “{study.shown}”" if study.shown else f"the planned {STUDIED[study.kind]}, {own}"
    return f"The rest of this report is for {which}."


def study_sentence(study: Study) -> str:
    """The study's answer."""
    arms = [arm for arm in study.arms if arm.value is not None]
    reference = next((arm for arm in arms if arm.name == study.reference), None)
    others = [arm for arm in arms if arm is not reference]
    if reference is None or not others:
        return "The test stage has too little fraud to compare the arms."
    kind, metric = study.kind, title(study.metric)

    def phrase(arm: ArmResult) -> str:
        if arm.days is None:
            return "labels as they really came" if kind == "delay" else "no retraining"
        forms = {"delay": "labels after {}", "train": "{} of training", "retrain": "retraining every {}"}
        return forms[kind].format(arm.name)

    # Faster labels are asked about for their gain; less training and rarer retraining for what they lose.
    best = max(others, key=lambda arm: arm.value or 0)
    other = {"delay": best, "train": others[0], "retrain": others[-1]}[kind]
    verdicts = {arm.name: arm.against_reference.verdict for arm in others if arm.against_reference}
    verdict = verdicts[other.name]
    sentence = (
        f"With {phrase(other)}, {metric} is {other.value:.3f}, against {reference.value:.3f} with "
        f"{phrase(reference)}: {verdict if verdict.startswith('too') else f'clearly {verdict}'}."
    )
    if other.threshold and reference.threshold:
        for name, words in (("saved_per_month", "saves"), ("caught_per_month", "catches fraud worth")):
            if name in other.threshold:
                sums = (quantity(point[name]) for point in (other.threshold, reference.threshold))
                sentence += f" On the test stage it {words} {' a month, against '.join(sums)}."
                break
    enough = [arm for arm in others if verdicts[arm.name] != "worse"]
    if kind != "delay" and verdict == "worse" and enough:
        sentence += f" There is no clear loss with {phrase(enough[0 if kind == 'train' else -1])}."
    return sentence
