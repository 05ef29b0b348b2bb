"""The rules: what each catches, which could go, and how they stand beside the model."""

from fraudfold.report.format import bracketed, count, first_few, plural
from fraudfold.report.outcomes import MEASURES
from fraudfold.report.text_table import TextTable
from fraudfold.results.schema import Catch, Interval, RuleResult, RunResult

_SHOWN = ("alerts_per_day", "precision", "recall", "value_recall")
_MOST_NAMED = 30


def figures(results: RunResult, *, most: int) -> TextTable | None:
    """Each rule's test figures, with their intervals."""
    if not (rules := _shown(results, most)):
        return None
    names = [name for name in _SHOWN if name in rules[0].test]
    rows = [[_name(each), count(each.test.alerts), *(_figure(each, n) for n in names)] for each in rules]
    headings = ["rule", "alerts", *(f"{MEASURES[name][0]}\n(95% interval)" for name in names)]
    notes = (
        [f"The {most} rules that catch most; results.json has all."] if len(results.rules) > most + 1 else []
    )
    if any(each.hidden for each in rules):
        notes.append(
            "† Its payments often have no label, as when it declines them, so its catches are hidden."
        )
    spare = [heading for heading in headings if heading.startswith("alerts per day")]
    return TextTable(headings, rows, note=" ".join(notes), spare=spare)


def alone(results: RunResult, *, most: int) -> TextTable | None:
    """What would go with each rule: the alerts that no other raises, and the fraud among them."""
    if len(results.rules) < 3:
        return None
    rules = [(each, each.alone) for each in _shown(results, most) if each.alone]
    rows = [
        [_name(r), *_cells(own), count(r.alone_in_file), "yes" if r.droppable else "no"] for r, own in rules
    ]
    kinds = ("alerts on", "catches", "catches in value")[: len(rows[0]) - 3]
    headings = [
        "rule",
        *(f"it alone\n{words}" for words in kinds),
        "catches alone in\nthe whole file",
        "could\ngo",
    ]
    return TextTable(headings, rows, note="The first columns are of the test stage.")


def beside_model(results: RunResult, *, most: int) -> TextTable | None:
    """Each rule against the model at as many alerts, and on top of it against the model's next alerts."""
    rows, in_value = [], results.threshold.rank_by == "expected_loss"

    def caught(catch: Catch) -> str:
        return count(catch.value_caught if in_value else catch.tp)

    for rule in _shown(results, most):
        if (instead := rule.against_model) and (added := rule.on_top):
            cells = [
                caught(instead.first),
                caught(instead.second),
                _brief(instead.verdict),
                count(added.first.alerts),
            ]
            rows.append(
                [_name(rule), *cells, caught(added.first), caught(added.second), _brief(added.verdict)]
            )
    what = "value" if in_value else "frauds"
    headings = ["rule", f"{what}\ncaught", "model with\nas many alerts", "the\nrule is"]
    headings += ["alerts\nadded", f"{what}\nadded", "model with\nas many more", "adding\nit is"]
    note = (
        "The last four columns put the rule on top of the model, and compare that with spending the added "
        "alerts on the model's own next choices. Unclear is too close to call."
    )
    return TextTable(headings, rows, note=note, spare=("alerts\nadded",)) if rows else None


def drop_sentence(results: RunResult) -> str:
    """The rules that could go."""
    if not results.rules:
        return ""
    *rules, together = results.rules
    frauds = count(together.frauds_in_file)
    if not (spare := [each.name for each in rules if each.droppable]):
        hidden = ", or may have, among payments with no label" if any(each.hidden for each in rules) else ""
        return f"No rule could go at no loss: each caught a fraud in the file that no other did{hidden}."
    if len(spare) == len(rules):
        return "No rule caught any fraud in the whole file."
    names = first_few(spare, _MOST_NAMED, between="; ")
    return (
        f"Could {'all ' if spare[1:] else ''}go at no loss: {names}. The remaining rules catch the same "
        f"frauds ({frauds} in the whole file)."
    )


def model_sentence(results: RunResult) -> str:
    """All rules together against the model, and those worth keeping beside it."""
    if not results.rules or not (found := results.rules[-1].against_model):
        return ""
    rules, model = (_catch(each) for each in (found.first, found.second))
    verdict = {"better": "the rules are better", "worse": "the model is better"}.get(
        found.verdict, found.verdict
    )
    by = "value" if found.metric == "value_recall" else "frauds"
    sentence = (
        f"With {plural(found.first.alerts, 'alert')}, the rules together caught {rules}, and the model would "
        f"have caught {model}. By {by} caught: {verdict}."
    )
    if found.reason:
        sentence += f" {found.reason}"
    if worth := [each.name for each in results.rules[:-1] if each.on_top and each.on_top.verdict == "better"]:
        return f"{sentence} Worth keeping beside the model: {first_few(worth, _MOST_NAMED, between='; ')}."
    return f"{sentence} No rule is shown to add more to the model than as many more of its own alerts would."


def _shown(results: RunResult, most: int) -> list[RuleResult]:
    """In the order given, and then all together, unless that is the same."""
    rules = results.rules[:-1]
    best = {each.name for each in sorted(rules, key=lambda each: -each.test.tp)[:most]}
    return [each for each in rules if each.name in best] + results.rules[-1:] * (len(rules) > 1)


def _name(rule: RuleResult) -> str:
    return rule.name + (" †" if rule.hidden else "")


def _figure(rule: RuleResult, metric: str) -> str:
    return bracketed(rule.intervals.get(metric, Interval(rule.test[metric], None, None)), MEASURES[metric][1])


def _cells(catch: Catch) -> list[str]:
    return [count(each) for each in (catch.alerts, catch.tp, catch.value_caught) if each is not None]


def _catch(catch: Catch) -> str:
    return plural(catch.tp, "fraud") + (
        "" if catch.value_caught is None else f" worth {count(catch.value_caught)}"
    )


def _brief(verdict: str) -> str:
    return "unclear" if verdict == "too close to call" else verdict
