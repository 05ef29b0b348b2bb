"""Rules: named conditions over a payment's columns and its point-in-time features. None is ever fitted."""

import csv
import os
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from fraudfold import conditions
from fraudfold.atomic import PathLike
from fraudfold.columns import Array, literal_col
from fraudfold.conditions import Literals, Reading, setting
from fraudfold.data.read import column_named
from fraudfold.data.transactions import Transactions
from fraudfold.data.vocabulary import NO, YES
from fraudfold.durations import LONGEST, parse_duration
from fraudfold.errors import InputError, suggest
from fraudfold.features.build import features_of
from fraudfold.features.options import FeatureOptions
from fraudfold.features.presets import derived_features, leak_in
from fraudfold.features.screening import Screening, tells_label
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.io.raw_table import find_name
from fraudfold.io.text import decoded
from fraudfold.options import Names, listed

ALL_RULES = "all rules"
MOST_RULES, LARGEST_FILE = 500, 5_000_000
_COMMENT = r"""((?<!\w)'[^']*'|"[^"]*")|\s(?:--|#)\s.*"""  # or else quoted text, which is kept
_FLAGS = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")
Derived = Callable[[tuple[timedelta, ...]], dict[str, Feature]]


class Rule(NamedTuple):
    name: str
    condition: str

    def __str__(self) -> str:
        return f"{self.name}: {self.condition}"


def parse_rules(texts: Names | None, file: PathLike | None) -> tuple[Rule, ...]:
    """Those given one by one, then those of the file. One without a name is called by its place.

    >>> [rule.name for rule in parse_rules(["large: amount > 300", "clock < '05:00'"], None)]
    ['large', 'rule 2']
    """
    given = [(text, "") for text in listed(texts)] + ([] if file is None else _lines(file))
    if len(given) > MOST_RULES:
        raise InputError(f"There are {len(given):,} rules, and the limit is {MOST_RULES}. Join some with OR.")
    rules: dict[str, Rule] = {}
    for place, (text, where) in enumerate(given, start=1):
        text = re.sub(_COMMENT, lambda found: found[1] or "", text)
        named = re.fullmatch(r"(?s)((?:[^:'\"]|(?<=\w)'(?=\w))*):(.*)", text)
        if not named and not where and os.path.isfile(text):  # noqa: PTH113 (it takes any text)
            raise InputError(f"{text} is a file. Give it with --rules.")
        name, condition = (named[1], named[2]) if named else ("", text)
        rule = Rule(" ".join(name.split()) or f"rule {place}", condition.strip())
        if rule.name in (ALL_RULES, *rules):
            raise InputError(f"{where}The name {rule.name} is taken. Give each rule a name of its own.")
        try:
            columns = conditions.parse(rule.condition, "--rule").columns
        except InputError as error:
            form = "" if named else " A rule is NAME: CONDITION."
            raise InputError(f"{where}{error.args[0]}{form}") from None
        if not columns:
            raise InputError(
                f"{where}{setting('--rule', text)} names no column. Write it as NAME: CONDITION."
            )
        rules[rule.name] = rule
    return tuple(rules.values())


def _lines(file: PathLike) -> list[tuple[str, str]]:
    """Each rule, and the words that say where it stands."""
    try:
        with Path(file).expanduser().open("rb") as opened:
            raw = opened.read(LARGEST_FILE + 1)
    except (OSError, TypeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is not the path of a file"
        raise InputError(f"Cannot read --rules {file}: {cause}. For a rule itself, use --rule.") from None
    if len(raw) > LARGEST_FILE:
        raise InputError(
            f"{file} is over {LARGEST_FILE / 1e6:.0f} MB. --rules takes text, with one rule a line."
        )
    lines = map(str.strip, decoded(raw, str(file), None)[0].decode("utf-8-sig").splitlines())
    found = [
        (_unquoted(line), f"Line {number} of {Path(file).name}: ")
        for number, line in enumerate(lines, start=1)
        if line and not line.startswith(("#", "--"))
    ]
    if not found:
        raise InputError(f"{file} holds no rule. Write one a line, as NAME: CONDITION.")
    return found


def _unquoted(line: str) -> str:
    """A spreadsheet quotes a line that has a comma."""
    return next(csv.reader([line]))[0] if re.fullmatch(r'"(?:[^"]|"")*:(?:[^"]|"")*"', line) else line


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Rules whose names have been found in the data.

    Attributes:
        cells: Each way in which some rule reads one of the features of `spec`.
        parsed: Each rule, over those cells.
    """

    spec: FeatureSpec
    cells: dict[str, pl.Expr]
    parsed: dict[Rule, pl.Expr]

    @classmethod
    def resolve(
        cls,
        rules: Sequence[Rule],
        tx: Transactions,
        options: FeatureOptions,
        delay: timedelta,
        scores: Collection[str],
        screening: Screening,
    ) -> "RuleSet":
        """Refuse a rule that cannot be run. It may read the `scores`, though no model does."""
        windows, schema = options.window_lengths(), tx.rows.collect_schema()
        allowed = {
            *scores,
            *tx.schema.scores,
            *(column_named(tx, name, "--include") for name in listed(options.include)),
        }
        barred = {name: why for name, why in (tx.barred | screening.leaks).items() if name not in allowed}
        sampled, derived = screening.sampled_by_label, cache(partial(derived_features, tx))
        features, cells, parsed = dict[str, Feature](), dict[str, pl.Expr](), {}
        for rule in rules:
            found = {
                n: _find(n, rule, tx, derived, windows) for n in conditions.parse(rule.condition, "").columns
            }
            for feature in found.values():
                _check_known_in_time(feature, rule, tx, barred, sampled=sampled)
            types = {
                n: schema[f.name] if f.function == "category" else pl.Float32() for n, f in found.items()
            }
            literals = {name: _NUMBERS for name, dtype in types.items() if dtype.is_numeric()}
            literals |= {name: _TIMES for name, dtype in types.items() if dtype.is_temporal()}
            parsed[rule], inputs = conditions.parse(rule.condition, "--rule", literals)
            for key, (name, reading) in inputs.items():
                feature = features.setdefault(found[name].name, found[name])
                is_key = tx.kinds.get(feature.name) == "key"
                cells[key] = _read(literal_col(feature.name), types[name], reading, is_key=is_key)
        spec = FeatureSpec(tuple(features.values()), delay, 2 * windows[-1])
        empty = tx.rows.clear().select(
            f.expression(schema) if not f.from_history else pl.lit(0.0).alias(f.name) for f in spec.features
        )
        resolved = cls(spec, cells, parsed)
        resolved._apply(empty.collect())
        return resolved

    def fired(self, rows: pl.LazyFrame, wanted: Array) -> pl.DataFrame:
        """Whether each rule holds for each of the `wanted` ROWs. `rows` have a report time on every fraud."""
        distinct, places = np.unique(wanted, return_inverse=True)
        return self._apply(features_of(self.spec, rows, distinct))[places]

    def _apply(self, table: pl.DataFrame) -> pl.DataFrame:
        cells, columns = table.select(**self.cells), []
        for rule, holds in self.parsed.items():
            try:
                cells.clear().filter(holds)  # which takes nothing but true and false
                columns.append(cells.select(holds).to_series().alias(rule.name))
            except pl.exceptions.PolarsError as error:
                raise conditions.not_a_condition(rule.condition, "--rule", error) from None
        return pl.DataFrame(columns)


def _find(
    name: str, rule: Rule, tx: Transactions, derived: Derived, windows: tuple[timedelta, ...]
) -> Feature:
    """A column, a role or a feature. A feature's name may end in any window, and start with `card`."""
    roles = {"amount": tx.roles.amount, "card": (card := tx.roles.card)}
    if column := find_name(name, tx.kinds) or roles.get(name.lower()):
        return Feature(column, "category", column)  # which takes the cells as they are
    known = derived(windows)
    with suppress(InputError):
        known = derived((parse_duration(name.rpartition("_")[2], ""),)) | known
    of_card = re.sub("(?i)^card(?=_)", lambda role: card or role[0], name)
    if found := find_name(name, known) or find_name(of_card, known):
        feature = known[found]
        # A model's time since an event stops at its window. A rule may ask about any length of time.
        return structs.replace(feature, window=LONGEST) if feature.wording.capped else feature
    quotes = (
        " Text goes in single quotes." if re.search(rf"[=(,]\s*\"?{re.escape(name)}", rule.condition) else ""
    )
    readable = [*filter(roles.get, roles), *(c for c in tx.kinds if not tells_label(tx, c)), *known]
    readable += [
        "card" + name.removeprefix(str(card)) for name in known if card and name.startswith(f"{card}_")
    ]
    raise InputError(
        f"The rule “{rule.name}” names {name}, which is no column of {tx.name} and no feature. "
        f"{suggest(name, readable)}{quotes}"
    )


def _check_known_in_time(
    feature: Feature, rule: Rule, tx: Transactions, barred: dict[str, str], *, sampled: bool
) -> None:
    lead = f"The rule “{rule.name}” cannot read"
    if cause := leak_in(tx, feature, sampled=sampled):
        raise InputError(f"{cause} Or leave out the rule “{rule.name}”.")
    for column in tx.schema.parts(feature.column):
        if tells_label(tx, column) or column == tx.roles.weight:
            raise InputError(f"{lead} {column}, which tells the label. Leave it out of the rule.")
        if column in barred:
            raise InputError(
                f"{lead} {column}: {barred[column]}. If it is known when the payment is made, add "
                f"`--include {shlex.quote(column)}`."
            )


def _number(text: str) -> str:
    if not re.fullmatch(r"-?[0-9]*\.?[0-9]+", number := _FLAGS.get(text.lower(), text)):
        raise ValueError(text)
    return number


def _time(text: str) -> str:
    """As `_read` writes the cells."""
    if (moment := datetime.fromisoformat(text)).tzinfo:
        raise ValueError(text)
    return "'{}'".format(moment.isoformat(" ", "seconds").removesuffix(" 00:00:00"))


_NUMBERS = Literals("numbers", _number)
_TIMES = Literals("times. Write one as '2024-03-31' or '2024-03-31 18:00', without a zone", _time)


def _read(cell: pl.Expr, dtype: pl.DataType, reading: Reading, *, is_key: bool) -> pl.Expr:
    """Times are ISO text, which sorts as they do. Ids stay exact, where floats would run together."""
    if dtype.is_temporal():
        return cell.dt.strftime("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
    if reading == "text":
        return cell.cast(pl.String).str.strip_suffix(".0") if dtype.is_float() else cell.cast(pl.String)
    if dtype.is_float() or (reading == "as it is" and not dtype.is_numeric()):
        return cell
    return cell.cast(pl.Int128 if is_key else pl.Float64, strict=False)
