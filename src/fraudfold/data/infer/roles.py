"""The user's choices, checked against the table, and guesses for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fraudfold.data.infer import rules as guessing
from fraudfold.data.infer.column_types import OUTCOME, kind_of, outcome_reason
from fraudfold.data.infer.profile import Profile, profile
from fraudfold.data.infer.rules import Guess
from fraudfold.data.labels import join as label_files
from fraudfold.data.labels.join import LabelFile
from fraudfold.data.labels.values import declines, parse_rule, tells_decision
from fraudfold.data.parse.ids import parts_of
from fraudfold.data.parse.times import TimeFormat
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Kind, Roles
from fraudfold.errors import InputError
from fraudfold.findings import Finding
from fraudfold.io.raw_table import RawTable, match_name

_KEYS = ("id", "card", "entity")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("category", "currency"), "category"),
    **dict.fromkeys(("amount", "weight", "score", "label"), "number"),
    **dict.fromkeys(("time", "label_time"), "time"),
    **dict.fromkeys(_KEYS, "key"),
}
_EXCLUSIVE = ("time", "label", "label_time", "card", "amount", "score")


def flag_of(role: str) -> str:
    return "--" + role.replace("_", "-")


@dataclass
class _RoleAssignment:
    """Who plays what so far."""

    table: RawTable
    columns: dict[str, Profile]
    chosen: dict[str, tuple[str, ...]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    compounds: dict[str, list[str]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def one(self, role: str) -> str | None:
        return next(iter(self.chosen.get(role, ())), None)

    def give(self, role: str, names: Sequence[str]) -> None:
        if [str(name).lower() for name in names] == ["none"] and not self.table.find("none"):
            names = []
        found = []
        for name in names:
            parts = (
                parts_of(name, self.table, flag_of(role))
                if role in _KEYS[1:]
                else [self.table.named(name, flag_of(role))]
            )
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


def arrange(
    table: RawTable, listed: RawTable | None, given: dict[str, list[str]], **settings: Any
) -> tuple[Schema, LabelFile | None]:
    """Decide every role and kind. `given` holds the names that the user gave for each role."""
    cast = _RoleAssignment(table, profile(table))
    written = given.pop("unknown_if", [])
    rules = tuple(parse_rule(rule, table) for rule in written if rule.lower() != "none")
    theirs = {role: given.pop(role) for role in list(given) if listed and role.startswith("label")}
    for role, names in given.items():
        cast.give(role, names)
    for role, other in (
        (a, b) for a in _EXCLUSIVE for b in _EXCLUSIVE if a < b and (a, b) != ("amount", "score")
    ):
        if shared := set(cast.chosen.get(role, ())) & set(cast.chosen.get(other, ())):
            raise InputError(
                f"{shared.pop()} cannot be both {flag_of(role)} and {flag_of(other)}. "
                "Name another column for one of them."
            )

    if not listed:
        cast.guess("label_time", guessing.label_time)
    cast.guess("time", guessing.time)
    file = _link(cast, listed, theirs) if listed else None
    if not listed:
        cast.guess("label", guessing.label, "category")
        if not cast.one("label") and not cast.one("label_time") and "label" not in given:
            raise _no_label(cast)
    main_amount = guessing.amount(cast.free("amount", "score"))
    cast.guess("amount", lambda _: main_amount)
    if amount := cast.one("amount"):
        plain = cast.columns[amount].words <= {"amount", "value", "tx"}
        usual = amount == main_amount.name or (plain and "amount" in cast.columns[amount].words)
        cast.guess(
            "currency", lambda free: guessing.currency(free, cast.columns[amount], usual=usual), "category"
        )
    cast.guess(
        "id",
        lambda free: Guess(
            tuple(c.name for c in guessing.ids(free)[:1]), "its name says id, and its values hardly repeat"
        ),
    )
    if "card" not in cast.chosen:
        cast.guess("card", guessing.card)
        if not cast.one("card") and (unique := guessing.unique_holders(cast.free())):
            message = f"{unique[0]} is not taken for the card, because its values hardly ever repeat."
            cast.findings.append(
                Finding("card_never_repeats", message, "Name a key that does with --card.", "note")
            )
    cast.guess("entity", guessing.entities)
    layout = _layout(cast, rules, file, **settings)
    decisions = [column.name for column in cast.free("category") if tells_decision(column)]
    layout.barred |= {
        name: OUTCOME for name in decisions if name not in layout.barred and declines(table, name)
    }
    if len(rules) == len(written):
        layout.decisions = tuple(decisions)
    return layout, file


def _link(cast: _RoleAssignment, listed: RawTable, given: dict[str, list[str]]) -> LabelFile:
    """Find the id, label and report time of a label file. The last two may be in either file."""
    table, columns = cast.table, profile(listed)
    if "id" in cast.chosen:
        ids = list(cast.chosen["id"])
    else:
        shared = [
            c for c in cast.free() if listed.find(c.name) and guessing.could_be_key(c) and c.companions < 3
        ]
        ids = list(dict.fromkeys(c.name for c in guessing.ids(cast.free()) + shared))
    own, key = label_files.find_link(table, ids, list(columns.values()))
    cast.guess("id", lambda _: Guess((own,), f"it matches {key} in the label file"))

    found: dict[str, str | None] = {}
    for role in ("label_time", "label"):
        free = [column for name, column in columns.items() if name != key and name not in found.values()]
        guess = Guess()
        if role in given:
            if name := listed.find(next(iter(given[role]), None)):
                guess = Guess((name,), "given")
            else:
                for name in given[role]:
                    if name.lower() != "none":
                        match_name(
                            name,
                            [*table.columns, *listed.columns],
                            flag_of(role),
                            f"{table.name}, like {listed.name},",
                        )
                cast.give(role, given[role])
        elif role == "label":
            guess = guessing.label(free)
        elif not (guess := label_files.guess_time(free, cast.chosen["time"])).names:
            cast.guess(role, guessing.label_time)
            if not cast.one(role) and (unused := label_files.time_columns(free)):
                names = ", ".join(column.name for column in unused)
                message = f"{listed.name} has times in {names}, which are not taken for report times."
                remedy = "If one says when the fraud was reported, name it with --label-time."
                cast.findings.append(Finding("report_times_unused", message, remedy, "warning"))
        found[role] = guess.name
        if guess.names:
            cast.reasons[role] = guess.reason
    return LabelFile(listed, key, found["label"], found["label_time"])


def _no_label(cast: _RoleAssignment) -> InputError:
    binary = [
        c.name for c in cast.free() if c.shape in ("number", "boolean", "words") and c.values.n_unique() == 2
    ]
    hint = (
        f" Columns with two values: {', '.join(binary[:8])}."
        if binary
        else f" It has {', '.join(list(cast.columns)[:20])}."
    )
    return InputError(
        f"No column of {cast.table.name} looks like a fraud label. Name it with --label, "
        f"or give a list of frauds with --labels.{hint}"
    )


def _layout(
    cast: _RoleAssignment,
    rules: tuple[tuple[str, str], ...],
    file: LabelFile | None,
    *,
    spelling: TimeFormat,
    fraud_values: tuple[str, ...],
    decimal: str | None,
) -> Schema:
    fixed = {name: _KINDS[role] for role in _KINDS for name in cast.chosen.get(role, ())}
    if fraud_values and (label := cast.one("label")):
        fixed[label] = "category"
    kinds = {name: fixed.get(name) or kind_of(column) for name, column in cast.columns.items()}
    kinds |= dict.fromkeys(cast.compounds, "key")

    others = cast.free("category")
    barred = {column.name: reason for column in others if (reason := outcome_reason(column))}
    barred |= {column.name: "it is another label" for column in guessing.label_columns(others)}
    barred |= {name: OUTCOME for name, _ in rules}
    barred |= dict.fromkeys(cast.chosen.get("score", ()), "it is a score to assess")
    if file and (twin := cast.table.find(file.label)):
        barred[twin] = "it is another label"
    roles = Roles(
        time=cast.chosen["time"],
        label=(file and file.label) or cast.one("label"),
        label_time=(file and file.time) or cast.one("label_time"),
        entities=cast.chosen["entity"],
        **{role: cast.one(role) for role in ("card", "amount", "id", "weight", "currency")},
    )
    if roles.label_time and not roles.time:
        raise InputError(
            f"Report times ({roles.label_time}) need transaction times. Add --time, or `--label-time none`."
        )
    if not roles.label and (file or roles.label_time):
        cast.reasons["label"] = (
            f"the frauds are those listed in {file.table.name}"
            if file
            else f"the frauds are the rows with a {roles.label_time}"
        )
    reasons = {
        "entities" if role == "entity" else role: why
        for role, why in cast.reasons.items()
        if role not in ("category", "score")
    }
    return Schema(
        roles,
        kinds,
        spelling,
        reasons=reasons,
        barred=barred,
        compounds=cast.compounds,
        fraud_values=fraud_values,
        unknown_if=rules,
        scores=cast.chosen.get("score", ()),
        decimal=decimal,
        findings=cast.findings,
    )
