"""Reasons to doubt a result, found from the result itself."""

import math
from collections.abc import Callable, Iterator

from msgspec import structs

from fraudfold.findings import Finding, FindingType, Level
from fraudfold.results.json import as_stored
from fraudfold.results.policy_words import achieved, aim
from fraudfold.results.schema import RunResult, ScorerKind, Verdict
from fraudfold.validation.folds import STAGES
from fraudfold.validation.short_plan import SELECTION_FRAUDS

MIN_FRAUDS, MIN_CLUSTERS = 100, 10
Check = Callable[[RunResult], Iterator[Finding]]
_CHECKS: list[Check] = []


def diagnosed(result: RunResult) -> RunResult:
    """The result as it is stored, with every finding that its metrics give grounds for; warnings first."""
    result = as_stored(result)
    found = [*result.findings, *(finding for check in _CHECKS for finding in check(result))]
    return structs.replace(result, findings=sorted(found, key=lambda each: each.level != "warning"))


def _check(function: Check) -> Check:
    """Checks run in the order of this file. The gravest come first, as the report leads with only a few."""
    _CHECKS.append(function)
    return function


def _far_apart(found: float, expected: float, *, factor: float, counts: float) -> bool:
    """Off by that factor, and by more than chance would explain for so many events."""
    low, high = sorted((found, expected))
    return high > factor * low and (high - low) / high * math.sqrt(counts) > 3


SUSPECTED_LEAK = FindingType(
    "suspected_leak",
    "Average precision is above 0.98",
    "Frauds are picked out almost perfectly ({value:.3f} out of 1), which real fraud rarely allows. An "
    "input may give away the answer, making the figures too good.{leading}",
    "Check that every input is known when the payment is made. Leave out any that is not, with --exclude.",
)


@_check
def _too_good(result: RunResult) -> Iterator[Finding]:
    average_precision = result.winner.test["average_precision"].mean or 0
    if average_precision > 0.98 and result.total("test", "frauds") >= 20:
        leading = f" The model leans most on {result.importance[0].feature}." if result.importance else ""
        yield SUSPECTED_LEAK(value=average_precision, leading=leading)


CANDIDATE_FAILED = FindingType(
    "candidate_failed",
    "A candidate raised an error or gave NaN",
    "{name} failed and could not be chosen ({kind}[: {example}|; whoever ran fraudfold has the full "
    "error]).{more}",
    "Correct that model's settings, or leave it out of the comparison.",
)


@_check
def _failed(result: RunResult) -> Iterator[Finding]:
    if failed := [each for each in result.candidates if each.error]:
        kind, _, text = str(failed[0].error).partition(": ")
        more = f" So did {len(failed) - 1} more." if failed[1:] else ""
        yield CANDIDATE_FAILED(name=failed[0].name, kind=kind, example=text or None, more=more)


NO_ALERTS_PAY = FindingType(
    "no_alerts_pay",
    "No alert would pay for itself",
    "On the validation stage no alert would have paid for itself, so the model raised none there.",
    "Check that the cost of an alert (--alert-cost) is right and in the same unit as the amounts, or "
    "improve the model.",
)
POLICY_UNREACHABLE = FindingType(
    "policy_unreachable",
    "No threshold keeps the bound on validation, so the nearest is used",
    "The aim of {aim} could not be met when the threshold was chosen. The figures are for the nearest "
    "threshold, which gave {value}.",
    "Ask for less, or improve the model.",
)
POLICY_MISSED = FindingType(
    "policy_missed",
    "The test stage fell 10% below a lower bound, or 25% above an upper one",
    "The aim of {aim} was met when the threshold was chosen, but the test stage gave {value}.",
    "Set a stricter aim than you need, and revisit the threshold as frauds are reported.",
)


@_check
def _policy(result: RunResult) -> Iterator[Finding]:
    threshold, policy = result.threshold, result.threshold.parsed_policy
    if threshold.value is None or (threshold.rank_by == "expected_loss" and not threshold.tuned.alerts):
        yield NO_ALERTS_PAY()
    if policy.bounded is None:
        return
    realised = threshold.test[policy.bounded]
    if not threshold.reached:
        yield POLICY_UNREACHABLE(
            aim=aim(policy), value=achieved(policy, threshold.tuned[policy.bounded] or 0)
        )
    elif realised is not None and policy.missed_by(realised):
        yield POLICY_MISSED(aim=aim(policy), value=achieved(policy, realised))


LOSES_MONEY = FindingType(
    "loses_money",
    "On the test stage, alerts cost more than the fraud that they caught",
    "On the test stage the alerts cost {spent:,.0f} a month, and caught fraud worth only {caught:,.0f}.",
    "Check that the cost of an alert is right (--alert-cost). To alert only where that is expected to pay, "
    "use --policy savings.",
)
MAY_LOSE_MONEY = FindingType(
    "loses_money",
    "The interval of the money saved reaches below zero",
    "The saving is not certain: the test stage also allows for a loss of up to {loss:,.0f} a month.",
    "Go by the 95% interval. More history would narrow it.",
)
FRAUD_VALUE_DRIFT = FindingType(
    "fraud_value_drift",
    "The stages' fraud value differs by a factor of 2, beyond the test stage's interval",
    "Fraud came to {before:,.0f} a month on the validation stage, and to {after:,.0f} on the test "
    "stage. What is saved moves with it.",
    "Plan on the share of the value that is caught, more than on the sums.",
)
MOSTLY_ALERTS = FindingType(
    "mostly_alerts",
    "Over half of the test stage's genuine payments raise an alert",
    "On the test stage, {share:.0%} of genuine payments raise an alert, so the alerts hardly sort them from "
    "fraud.",
    "Limit the alerts a day, as in --policy alerts:100, or improve the model.",
)


@_check
def _worthwhile(result: RunResult) -> Iterator[Finding]:
    test = result.threshold.test
    if (test["saved_per_month"] or 0) < 0:
        yield LOSES_MONEY(spent=test["spent_per_month"], caught=test["caught_per_month"])
    elif (saved := result.intervals.get("saved_per_month")) and test.alerts and (saved.low or 0) < 0:
        yield MAY_LOSE_MONEY(loss=-(saved.low or 0))
    before, lost = result.threshold.validation["lost_per_month"], result.estimate("lost_per_month")
    if before and (after := lost.value):
        low, high = min(lost.low or 0, after / 2), max(lost.high or math.inf, after * 2)
        if not low <= before <= high:
            yield FRAUD_VALUE_DRIFT(before=before, after=after)
    if (test.fpr or 0) > 0.5 and not result.rules_only:
        yield MOSTLY_ALERTS(share=test.fpr)


SILENT_RULE = FindingType(
    "silent_rule",
    "A rule holds for no assessed row",
    "These rules never fired: {names}.",
    "Check that they spell values as the data does. Capitals count, unless the rule compares with ILIKE.",
)
BLANKET_RULE = FindingType(
    "blanket_rule",
    "A rule holds for over half of the test stage's genuine payments",
    "The rule {name} fires on {share:.0%} of genuine payments, which can make other rules look needless.",
    "Check its condition, or leave it out before you ask which rules could go.",
)
LEAKY_RULE = FindingType(
    "suspected_leak",
    "A rule catches over half of the frauds, and over 90% of its alerts are fraud",
    "The rule {name} catches {recall:.0%} of frauds, and {precision:.0%} of its alerts are fraud, which "
    "real fraud rarely allows. It may use something recorded after the fraud, making its figures too good.",
    "Check that all it reads is known when the payment is made.",
)


@_check
def _rules(result: RunResult) -> Iterator[Finding]:
    rules = result.rules[:-1]
    if silent := [
        each.name
        for each in rules
        if not (each.validation.alerts + each.test.alerts or each.frauds_in_file or each.hidden)
    ]:
        yield SILENT_RULE(names="; ".join(silent))
    for each in rules:
        if (each.test.fpr or 0) > 0.5:
            yield BLANKET_RULE(name=each.name, share=each.test.fpr)
        if (each.test.recall or 0) > 0.5 and (each.test.precision or 0) > 0.9 and each.test.tp >= 10:
            yield LEAKY_RULE(name=each.name, recall=each.test.recall, precision=each.test.precision)


PROMISE_MISSED = FindingType(
    "promise_missed",
    "Test precision or recall is a quarter below what was expected, which lies above its interval",
    "The test stage fell well short of what was expected: {missed}.",
    "Plan on the test figures, and expect them to move as much again.",
)


@_check
def _promise(result: RunResult) -> Iterator[Finding]:
    missed = []
    for name, words in (("precision", "of alerts were fraud"), ("recall", "of frauds were caught")):
        expected, found = result.threshold.validation[name], result.intervals.get(name)
        if not (expected and found and found.high):
            continue
        if found.high < expected and (found.value or 0) < 0.75 * expected:
            missed.append(f"{found.value:.0%} {words}, not {expected:.0%}")
    if missed:
        yield PROMISE_MISSED(missed=", and ".join(missed))


BASELINE_NOT_BEATEN = FindingType(
    "baseline_not_beaten",
    "The test stage does not show the model to be better than a baseline",
    "The test stage does not show {selected} to be better than {baselines}.",
    "Do not switch on this evidence. Try more history, or more details of each payment.",
)
NO_VERDICT = FindingType(
    "no_verdict",
    "The verdict turns on payments with no label, or the one that ranks better broke the policy's bound",
    "There is no telling whether {selected} is better than {rival}. {reason}",
    "Do not switch on this evidence. Only a trial of both on the same terms can tell.",
)
RIVAL_BETTER = FindingType(
    "rival_better",
    "Another candidate did clearly better on the test stage",
    "{selected} was chosen, but {rivals} did clearly better on the test stage.",
    "Fraud may have changed between the stages. Compare over more windows (--folds), and choose again as "
    "frauds are reported.",
)
CLOSE_CALL = FindingType(
    "close_call",
    "The test stage cannot tell the winner from a rival",
    "On the test stage, {selected} is too close to call against {rivals}.",
    "That does not make them equal: one may be well ahead. More history would tell more.",
    "note",
)


@_check
def _rivals(result: RunResult) -> Iterator[Finding]:
    def names(kind: ScorerKind, verdict: Verdict) -> list[str]:
        return [each.name for each in result.comparisons if (each.kind, each.verdict) == (kind, verdict)]

    selected = result.selected
    unbeaten = names("baseline", "worse") + names("baseline", "too close to call")
    if unbeaten and not result.rules_only:  # nobody is about to switch to the rules that they have
        yield BASELINE_NOT_BEATEN(selected=selected, baselines=" or ".join(unbeaten))
    for each in result.comparisons:
        if each.reason:
            level: Level = "warning" if each.kind == "baseline" else "note"
            yield NO_VERDICT(selected=selected, rival=each.name, reason=each.reason, level=level)
    better, close = names("candidate", "worse"), names("candidate", "too close to call")
    for finding, rivals in ((RIVAL_BETTER, better), (CLOSE_CALL, close)):
        if rivals:
            more = f" and {len(rivals) - 1} more" if rivals[1:] else ""
            yield finding(selected=selected, rivals=rivals[0] + more)


NO_SELECTION = FindingType(
    "no_selection",
    f"Validation lies in the training period, or has under {SELECTION_FRAUDS} frauds",
    "{cause}, so no model or score was chosen on merit: {kept}.",
    "A choice takes enough history for two stages. Until then, list your preferred model or score first.",
    "note",
)


@_check
def _unselected(result: RunResult) -> Iterator[Finding]:
    inside, several = result.plan.strategy == "training", len(result.candidates) > 1
    if not result.selection.made and (inside or several):
        few = f"There were only {result.total('validation', 'frauds'):.0f} frauds to choose on"
        cause = "The plan has no separate period for comparing models" if inside else few
        kept = f"{result.selected} is kept for being the first" if several else f"{result.selected} is used"
        yield NO_SELECTION(cause=cause, kept=kept, level="warning" if several else "note")


OVERFITTING = FindingType(
    "overfitting",
    "With --train-metrics, average precision is over 0.2 higher on training rows",
    "The model ranks fraud much better among the payments that it learnt from ({trained:.2f} out of 1) than "
    "on the test stage ({assessed:.2f}), so some of what it learnt does not carry over.",
    "Expect the test figure. Try a simpler model, or more history to learn from (a longer --train).",
)


@_check
def _overfit(result: RunResult) -> Iterator[Finding]:
    on_training = result.winner.train.get("test", {}).get("average_precision")
    trained, assessed = on_training and on_training.mean, result.winner.test["average_precision"].mean
    if trained and assessed is not None and trained - assessed > 0.2:
        yield OVERFITTING(trained=trained, assessed=assessed)


NO_IMPORTANCES = FindingType(
    "no_importances",
    "No feature moves the model's scores, or it failed on rows with a shuffled feature",
    "Which features the model leans on could not be measured.",
    "Either it uses none, or it cannot score payments with one feature shuffled.",
    "note",
)


@_check
def _unmeasured(result: RunResult) -> Iterator[Finding]:
    if result.importance == []:
        yield NO_IMPORTANCES()


GRID_EDGE = FindingType(
    "grid_edge",
    "The selected value is the largest or smallest of three or more",
    "The chosen model's setting {parameter}={value} is the {side} tried, so a better one may lie beyond it.",
    "Try a wider range of {parameter}, in --model.",
    "note",
)


@_check
def _grid_edge(result: RunResult) -> Iterator[Finding]:
    winner = result.winner
    for name, value in winner.params.items():
        tried = {each.params.get(name, value) for each in result.candidates if each.model == winner.model}
        numeric = all(isinstance(each, int | float) for each in tried)
        shares = ("keep_genuine", "fraud_weight", "subsample", "colsample_bytree")
        at_limit = value == 0 or (value == 1 and name in shares)
        if numeric and len(tried) > 2 and value in (min(tried), max(tried)) and not at_limit:
            side = "largest" if value == max(tried) else "smallest"
            yield GRID_EDGE(parameter=name, value=value, side=side)


UNDEFINED_METRIC = FindingType(
    "undefined_metric",
    "A fold has no fraud, and is left out of the means",
    "There is no fraud in {empty} of the {stage} stage's {folds} windows, so its averages for ranking and "
    "catching fraud {so}.",
    "Use longer windows, with --test.",
)
NOTHING_TO_LEARN = FindingType(
    "nothing_to_learn",
    "A training window has one class",
    "In {windows} of the windows assessed, the model lacked either frauds or genuine payments to learn "
    "from. It scored every payment there 0, which drags the figures down.",
    "Give the model more history to learn from. Lengthen --train.",
)


@_check
def _gaps(result: RunResult) -> Iterator[Finding]:
    for stage, metrics in result.winner.stages.items():
        values = metrics["average_precision"].folds
        if empty := values.count(None):
            so = f"rest on the other {len(values) - empty}" if values[empty:] else "cannot be worked out"
            yield UNDEFINED_METRIC(empty=empty, folds=len(values), stage=stage, so=so)
    one_class = sum(fold.train_frauds in (0, fold.train_rows) for fold in result.folds)
    if one_class and result.kind != "evaluate":
        yield NOTHING_TO_LEARN(windows=one_class)


IMMATURE_LABELS = FindingType(
    "immature_labels",
    "Over 10% of the last window's fraud is still unreported, or the file is too young to tell",
    "{cause} Unreported frauds count as genuine, so good alerts can look false.",
    "Allow longer for frauds to be reported (a longer --delay), or export the fraud records again later.",
)


@_check
def _maturity(result: RunResult) -> Iterator[Finding]:
    maturity = result.plan.maturity
    if maturity and ((maturity.missing or 0) > 0.1 or not maturity.settled):
        yield IMMATURE_LABELS(
            cause=f"About {maturity.missing:.0%} of the fraud in the last test window has not been reported "
            f"yet, and perhaps {maturity.missing_at_most:.0%}."
            if maturity.settled
            else "The data is too recent to show how late frauds are reported, so many may be missing."
        )


FEW_FRAUDS = FindingType(
    "few_frauds",
    f"A stage has under {MIN_FRAUDS} frauds, or the test stage under {MIN_CLUSTERS} separate incidents",
    "The {choice} rests on {validation:,} frauds and the test figures on {test:,}{bunched}. With so few, "
    "chance plays a large part.",
    "Go by the 95% intervals, not the single figures. More history would narrow them.",
)


@_check
def _few(result: RunResult) -> Iterator[Finding]:
    (validation, test), clusters = (round(result.total(s, "frauds")) for s in STAGES), result.fraud_clusters
    if min(validation, test) < MIN_FRAUDS or clusters < MIN_CLUSTERS:
        bunched = f", which amount to about {clusters:.0f} separate incidents" if clusters < test / 2 else ""
        choice = "choice" if result.selection.made else "threshold"
        yield FEW_FRAUDS(choice=choice, validation=validation, test=test, bunched=bunched)


FRAUD_RATE_DRIFT = FindingType(
    "fraud_rate_drift",
    "The stages' fraud rates differ by a factor of 1.5, beyond chance",
    "The fraud rate went from {before:.2%} when the threshold was chosen to {after:.2%} on the test stage. "
    "The share of alerts that are fraud moves with it, and may move again.",
    "Revisit the threshold regularly. Any estimated chance of fraud goes out of date too.",
)
NEVER_FIRED = FindingType(
    "alert_drift",
    "The threshold never fired on the test stage",
    "No alert was raised on the test stage, against {alerts:,.0f} on the payments used to choose the "
    "threshold.",
    "Check whether the scores have changed, or review a fixed number of the riskiest each day (fraudfold "
    "score --top-k).",
)
ALERT_DRIFT = FindingType(
    "alert_drift",
    "Alerts per day differ between the stages by a factor of 1.5, beyond chance",
    "Alerts went from {before:,.1f} a day when the threshold was chosen to {after:,.1f} on the test stage, "
    "so the workload is uncertain.",
    "If your team's capacity is fixed, review a fixed number of the riskiest each day (fraudfold score "
    "--top-k).",
)


@_check
def _drift(result: RunResult) -> Iterator[Finding]:
    frauds, rows = [result.total(s, "frauds") for s in STAGES], [result.total(s, "rows") for s in STAGES]
    if not all(rows):
        return
    before, after = frauds[0] / rows[0], frauds[1] / rows[1]
    if _far_apart(after, before, factor=1.5, counts=max(frauds)):
        yield FRAUD_RATE_DRIFT(before=before, after=after)
    tuned, test = result.threshold.tuned, result.threshold.test
    before, after = tuned.alerts_per_day or 0, test.alerts_per_day or 0
    if tuned.alerts and not test.alerts:
        yield NEVER_FIRED(alerts=tuned.alerts)
    elif _far_apart(after, before, factor=1.5, counts=max(tuned.alerts, test.alerts)):
        yield ALERT_DRIFT(before=before, after=after)


MODEL_ALERT_RATE = FindingType(
    "model_alert_rate",
    "The newest rows raise twice or half validation's share of alerts, beyond chance, as in a wave of fraud",
    "The saved model alerts on {found:.2%} of the newest payments, where {expected:.2%} was expected, so "
    "the workload may differ from these figures.",
    "Watch its first days closely, and move the threshold if need be (fraudfold score --threshold).",
)


@_check
def _newest(result: RunResult) -> Iterator[Finding]:
    if newest := result.model and result.model.newest:
        found, expected = newest.alert_rate, newest.promised_alert_rate
        if _far_apart(found, expected, factor=2, counts=newest.rows * max(found, expected)):
            yield MODEL_ALERT_RATE(found=found, expected=expected)


HEAVY_BLOCKING = FindingType(
    "heavy_blocking",
    "Cards already reported hold over a quarter of test rows or half of the frauds",
    "Cards already reported for fraud are left out, and with them {rows:.0%} of the test stage's payments "
    "and {frauds:.0%} of its frauds. The figures cover only the rest.",
    "If you do not stop such cards, or the column taken for the card (--card) is something else, count "
    "those payments too with --block off.",
)


@_check
def _blocking(result: RunResult) -> Iterator[Finding]:
    rows, frauds = result.total("test", "blocked"), result.total("test", "blocked_frauds")
    rows /= max(rows + result.total("test", "rows"), 1)
    frauds /= max(frauds + result.total("test", "frauds"), 1)
    if rows > 0.25 or frauds > 0.5:
        yield HEAVY_BLOCKING(rows=rows, frauds=frauds)


MIXED_CURRENCIES = FindingType(
    "mixed_currencies",
    "Amounts are in several currencies, so there are no money figures",
    "Amounts are in {currencies} currencies, so there are no money figures.",
    "Convert the amounts to one currency, and name that column with --amount.",
    "note",
)


@_check
def _money(result: RunResult) -> Iterator[Finding]:
    if len(result.data.currencies) > 1:
        yield MIXED_CURRENCIES(currencies=len(result.data.currencies))
