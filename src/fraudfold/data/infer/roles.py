"""The user's choices, checked against the table, and guesses for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from fraudfold.data.infer import label_role, rules, time_role
from fraudfold.data.infer.column_types import kind_of
from fraudfold.data.infer.label_sources import label_columns, label_options, label_sources, their_id
from fraudfold.data.infer.outcomes import OUTCOME, outcome_reason
from fraudfold.data.infer.profile import Profile, profile
from fraudfold.data.infer.rules import Guess
from fraudfold.data.labels.conditions import columns_of
from fraudfold.data.labels.declines import declines, label_tells_decision, tells_decision
from fraudfold.data.options import SINGLE_ROLES, ReadConfig
from fraudfold.data.parse.numbers import decimal_mark
from fraudfold.data.parse.times import given_format
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Kind, Roles
from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable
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
    "If another column identifies the card or customer, name it with --card.",
    "note",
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
    named = {role: getattr(options, role) for role in (*SINGLE_ROLES, "time", "entity", "category")}
    named |= {"score": options.scores} | ({"id": None} if their_id(table, options) else {})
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
    labelled = _guess_time_and_label(roles, given, label_options(table, options, Schema(Roles(), {}, times)))
    _guess_others(roles)
    chosen = _roles(roles, labelled)

    scores = roles.chosen.get("score", ())
    fixed = {name: _KINDS[role] for role in _KINDS for name in roles.chosen.get(role, ())}
    if labelled.fraud_values and (label := roles.one("label")):
        fixed[label] = "category"
    kinds = {name: fixed.get(name) or kind_of(column) for name, column in roles.columns.items()}
    kinds |= dict.fromkeys(roles.compounds, "key")

    others = roles.free("category")
    decisions = tuple(column.name for column in others if tells_decision(column))
    barred = {column.name: reason for column in others if (reason := outcome_reason(column))}
    barred |= {column.name: "it is another label" for column in others if label_role.is_label(column)}
    barred |= {
        name: OUTCOME
        for each in labelled.unknown_if
        for name in columns_of(table, each)
        if name != chosen.amount
    }
    barred |= dict.fromkeys(scores, "it is a score to assess")
    barred |= dict.fromkeys(declines(table, [name for name in decisions if name not in barred]), OUTCOME)
    if (label := roles.one("label")) and label_tells_decision(roles.columns[label], labelled.fraud_values):
        decisions += (label,)
    added, of_labels = label_columns(table, replace(labelled, roles=chosen))
    return replace(
        labelled,
        roles=chosen,
        kinds=kinds | added,
        barred=barred | of_labels,
        compounds=roles.compounds,
        decisions=() if "none" in map(str.lower, listed(options.unknown_if)) else decisions,
        usual_decimal=options.decimal or decimal_mark(table),
        reasons=_reasons(roles, chosen),
        scores=scores,
        decimal=options.decimal,
        unique_id=True,
    ), roles.findings


def _guess_time_and_label(roles: _Assignment, given: dict[str, list[str]], schema: Schema) -> Schema:
    """The schema with all that concerns labels."""
    roles.guess("time", lambda free: time_role.time(free, schema.time_format, roles.one("card")))
    schema = replace(schema, roles=Roles(time=roles.chosen["time"], id=roles.one("id")))
    free = roles.free("category", "id", "card", "entity", "label", "label_time")
    found, schema, findings = label_sources(roles.table, free, schema, given)
    roles.findings += findings
    if roles.one("id") in [link.own for link in schema.links if link.by_key]:
        del roles.chosen["id"]
    if "id" in found:
        roles.guess("id", lambda _: found["id"])
    schema = replace(schema, roles=Roles(label=found["label"].name, label_time=found["label_time"].name))
    for role, own in (("label", schema.own_label), ("label_time", schema.own_label_time)):
        roles.chosen[role] = (own,) if own else ()
        roles.reasons |= {role: found[role].reason} if found[role].reason else {}
    return schema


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


def _roles(assigned: _Assignment, labelled: Schema) -> Roles:
    single: dict[str, Any] = {role: assigned.one(role) for role in SINGLE_ROLES}
    single |= {"label": labelled.roles.label, "label_time": labelled.roles.label_time}
    # Frauds that are listed by a key gather on it, which intervals allow for only in the first entities.
    keys = [link.own for link in labelled.links if link.by_key and link.own != single["card"]]
    if any(key not in assigned.chosen["entity"] for key in keys):
        others = f"; {assigned.reasons['entity']}" if assigned.chosen["entity"] else ""
        assigned.reasons["entity"] = f"labels are joined on {keys[0]}{others}"
    assigned.chosen["entity"] = tuple(dict.fromkeys((*keys, *assigned.chosen["entity"])))
    roles = Roles(time=assigned.chosen["time"], entities=assigned.chosen["entity"], **single)
    if roles.label_time and not roles.time:
        raise InputError(
            f"Report times ({roles.label_time}) need transaction times. Add --time, or `--label-time none`."
        )
    return roles


def _reasons(assigned: _Assignment, roles: Roles) -> dict[str, str]:
    named = {"entities" if role == "entity" else role: why for role, why in assigned.reasons.items()}
    return {role: why for role, why in named.items() if hasattr(roles, role)}
