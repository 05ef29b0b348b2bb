"""The user's choices, checked against the table, and guesses for the rest."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

from fraudfold.data.infer import label_link, label_role, rules, time_role
from fraudfold.data.infer.column_types import kind_of
from fraudfold.data.infer.outcomes import OUTCOME, outcome_reason
from fraudfold.data.infer.profile import Profile, profile
from fraudfold.data.infer.rules import Guess
from fraudfold.data.labels.declines import declines, label_tells_decision, tells_decision
from fraudfold.data.labels.join import FROM_LABEL_FILE
from fraudfold.data.labels.values import parse_rule
from fraudfold.data.options import SINGLE_ROLES, ReadConfig
from fraudfold.data.parse.numbers import decimal_mark
from fraudfold.data.parse.times import given_format
from fraudfold.data.schema import LabelLink, Schema
from fraudfold.data.transactions import Kind, Roles
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable, match_name
from fraudfold.options import flag_name, listed

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("category", "currency"), "category"),
    **dict.fromkeys(("amount", "weight", "score", "label"), "number"),
    **dict.fromkeys(("time", "label_time"), "time"),
    **dict.fromkeys(("id", "card", "entity"), "key"),
}
_EXCLUSIVE = ("amount", "card", "label", "label_time", "score", "time")

CARD_NEVER_REPEATS = FindingType(
    "card_never_repeats",
    "The likely card is different in nearly every row",
    "{name} is not taken for the card, because its values hardly ever repeat.",
    "Name a key that does with --card.",
    "note",
)
REPORT_TIMES_UNUSED = FindingType(
    "report_times_unused",
    "The label file has times that were not taken as reports",
    "{file} has times in {names}, which are not taken for report times.",
    "If one says when the fraud was reported, name it with --label-time.",
)


class _Assignment:
    """Who plays what so far."""

    def __init__(self, table: RawTable, pattern: str | None):
        self.table, self.pattern, self.columns = table, pattern, profile(table, pattern)
        self.chosen: dict[str, tuple[str, ...]] = {}
        self.reasons: dict[str, str] = {}
        self.compounds: dict[str, list[str]] = {}
        self.findings: list[Finding] = []

    def one(self, role: str) -> str | None:
        return next(iter(self.chosen.get(role, ())), None)

    def give(self, role: str, names: Sequence[str]) -> None:
        if [name.lower() for name in names] == ["none"] and not self.table.find("none"):
            names = []
        found = []
        for name in names:
            compound = role in ("card", "entity") and not self.table.find(name)
            parts = [self.table.named(p, flag_name(role)) for p in (name.split("+") if compound else [name])]
            found.append("+".join(parts))
            if len(parts) > 1:
                self.compounds[found[-1]] = parts
        self.settle(role, Guess(tuple(dict.fromkeys(found)), "given"))

    def settle(self, role: str, guess: Guess) -> None:
        self.chosen[role] = guess.names
        if guess.names:
            self.reasons[role] = guess.reason

    def free(self, *also: str) -> list[Profile]:
        """The columns without a part, and those of the roles in `also`."""
        taken = {name for role, names in self.chosen.items() if role not in also for name in names}
        return [column for name, column in self.columns.items() if name not in taken]

    def guess(self, role: str, guesser: Callable[[list[Profile]], Guess], *also: str) -> None:
        if role not in self.chosen:
            self.settle(role, guesser(self.free(*also)))


def assign_roles(table: RawTable, options: ReadConfig) -> tuple[Schema, list[Finding]]:
    """Every role and kind, as the user gave it or as names and a sample suggest."""
    times = given_format(options)
    roles = _Assignment(table, times.pattern)
    written = listed(options.unknown_if)
    unknown_if = tuple(parse_rule(rule, table) for rule in written if rule.lower() != "none")
    named = {role: getattr(options, role) for role in (*SINGLE_ROLES, "time", "entity", "category")}
    named["score"] = options.scores
    given = {role: listed(names) for role, names in named.items() if names is not None}
    for role, names in given.items():
        if not (table.labels and role.startswith("label")):  # those may be in either file
            roles.give(role, names)
    for role, other in combinations(_EXCLUSIVE, 2):
        shared = set(roles.chosen.get(role, ())) & set(roles.chosen.get(other, ()))
        if shared and (role, other) != ("amount", "score"):
            raise InputError(
                f"{shared.pop()} cannot be both {flag_name(role)} and {flag_name(other)}. "
                "Name another column for one of them."
            )
    link = _guess_time_and_label(roles, given)
    _guess_others(roles)
    chosen = _roles(roles, link)

    fraud_values, scores = tuple(listed(options.fraud_value)), roles.chosen.get("score", ())
    fixed = {name: _KINDS[role] for role in _KINDS for name in roles.chosen.get(role, ())}
    if fraud_values and (label := roles.one("label")):
        fixed[label] = "category"
    kinds = {name: fixed.get(name) or kind_of(column) for name, column in roles.columns.items()}
    kinds |= dict.fromkeys(roles.compounds, "key")

    others = roles.free("category")
    decisions = tuple(column.name for column in others if tells_decision(column))
    barred = {column.name: reason for column in others if (reason := outcome_reason(column))}
    barred |= {column.name: "it is another label" for column in others if label_role.is_label(column)}
    barred |= {name: OUTCOME for name, _ in unknown_if} | dict.fromkeys(scores, "it is a score to assess")
    if link and (twin := table.find(link.label)):
        barred[twin] = "it is another label"
    barred |= dict.fromkeys(declines(table, [name for name in decisions if name not in barred]), OUTCOME)
    if (label := roles.one("label")) and label_tells_decision(roles.columns[label], fraud_values):
        decisions += (label,)
    if link and table.labels:
        for name in (name for name in table.labels.columns if name != link.id and not table.find(name)):
            kinds[name] = "time" if name == link.time else "number" if name == link.label else "category"
            barred[name] = FROM_LABEL_FILE
    return Schema(
        chosen,
        kinds,
        times,
        barred=barred,
        compounds=roles.compounds,
        fraud_values=fraud_values,
        unknown_if=unknown_if,
        decisions=decisions if len(unknown_if) == len(written) else (),
        usual_decimal=options.decimal or decimal_mark(table),
        reasons=_reasons(roles, chosen),
        scores=scores,
        decimal=options.decimal,
        link=link,
        unique_id=True,
    ), roles.findings


def _guess_time_and_label(roles: _Assignment, given: dict[str, list[str]]) -> LabelLink | None:
    if file := roles.table.labels:
        roles.guess("time", time_role.time)
        return _link(roles, file, given)
    roles.guess("label_time", label_role.label_time)
    roles.guess("time", time_role.time)
    roles.guess("label", label_role.label, "category")
    if roles.one("label") or roles.one("label_time") or "label" in given:
        return None
    free = (column for column in roles.free() if column.shape in ("number", "boolean", "words"))
    binary = ", ".join([column.name for column in free if column.values.n_unique() == 2][:8])
    hint = f"Columns with two values: {binary}" if binary else f"It has {', '.join(list(roles.columns)[:20])}"
    raise InputError(
        f"No column of {roles.table.name} looks like a fraud label. Name it with --label, "
        f"or give a list of frauds with --labels. {hint}."
    )


def _guess_others(roles: _Assignment) -> None:
    main_amount = rules.amount(roles.free("amount", "score"))
    roles.guess("amount", lambda _: main_amount)
    if name := roles.one("amount"):
        amount = roles.columns[name]
        usual = name == main_amount.name or amount.words - {"value", "tx", "decided"} == {"amount"}
        roles.guess("currency", lambda free: rules.currency(free, amount, usual=usual), "category")
    reason = "its name says id, and its values hardly repeat"
    roles.guess("id", lambda free: Guess(rules.ids(free)[:1], reason))
    if "card" not in roles.chosen:
        roles.guess("card", rules.card)
        if not roles.one("card") and (unique := rules.unique_holder(roles.free())):
            roles.findings.append(CARD_NEVER_REPEATS(name=unique))
    roles.guess("entity", rules.entities)


def _link(roles: _Assignment, file: RawTable, given: dict[str, list[str]]) -> LabelLink:
    """Find the id, label and report time of a label file. The last two may be in either file."""
    table, free, ids = roles.table, roles.free(), roles.chosen.get("id")
    if ids is None:
        shared = (column for column in free if file.find(column.name) and rules.could_be_key(column))
        ids = tuple(dict.fromkeys((*rules.ids(free), *(c.name for c in shared if c.mean_duplicates < 3))))
    own, key = label_link.find_link(table, ids, file)
    roles.guess("id", lambda _: Guess((own,), f"it matches {key} in the label file"))

    columns, found = profile(file, roles.pattern), dict[str, str | None]()
    for role in ("label_time", "label"):
        free = [column for name, column in columns.items() if name != key and name not in found.values()]
        guess = Guess()
        if name := file.find(next(iter(given.get(role, ())), None)):
            guess = Guess((name,), "given")
        elif role in given:
            for name in (name for name in given[role] if name.lower() != "none"):
                both = [*table.columns, *file.columns]
                match_name(name, both, flag_name(role), f"{table.name}, like {file.name},")
            roles.give(role, given[role])
        elif role == "label":
            guess = label_role.label(free)
        elif not (guess := label_link.report_time(free, roles.chosen["time"])).names:
            roles.guess(role, label_role.label_time)
            if not roles.one(role) and (unused := [c.name for c in label_link.time_columns(free)]):
                roles.findings.append(REPORT_TIMES_UNUSED(file=file.name, names=", ".join(unused)))
        found[role] = guess.name
        if guess.names:
            roles.reasons[role] = guess.reason
    return LabelLink(key, found["label"], found["label_time"])


def _roles(assigned: _Assignment, link: LabelLink | None) -> Roles:
    single: dict[str, Any] = {role: assigned.one(role) for role in SINGLE_ROLES}
    if link:
        single |= {"label": link.label or single["label"], "label_time": link.time or single["label_time"]}
    roles = Roles(time=assigned.chosen["time"], entities=assigned.chosen["entity"], **single)
    if roles.label_time and not roles.time:
        raise InputError(
            f"Report times ({roles.label_time}) need transaction times. Add --time, or `--label-time none`."
        )
    return roles


def _reasons(assigned: _Assignment, roles: Roles) -> dict[str, str]:
    named = {"entities" if role == "entity" else role: why for role, why in assigned.reasons.items()}
    if not roles.label and (file := assigned.table.labels):
        named["label"] = f"the frauds are those listed in {file.name}"
    elif not roles.label and roles.label_time:
        named["label"] = f"the frauds are the rows with a {roles.label_time}"
    return {role: why for role, why in named.items() if hasattr(roles, role)}
