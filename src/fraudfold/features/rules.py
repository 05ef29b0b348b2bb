"""Rules: named conditions over a payment's columns and its point-in-time features. None is ever fitted."""

import csv
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudfold import conditions
from fraudfold.atomic import PathLike
from fraudfold.columns import Array
from fraudfold.conditions import setting
from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError
from fraudfold.features.build import values_of
from fraudfold.features.declared import declare
from fraudfold.features.namespace import Reader
from fraudfold.features.options import FeatureOptions
from fraudfold.features.screening import Screening
from fraudfold.features.spec import FeatureSpec
from fraudfold.io.text import decoded
from fraudfold.options import Names, listed

ALL_RULES = "all rules"
MOST_RULES, LARGEST_FILE = 500, 5_000_000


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
        named = re.fullmatch(r"(?s)((?:[^:'\"]|(?<=\w)'(?=\w))*):(.*)", text)
        if named and _is_commented(named[1]):
            named = None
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


def _is_commented(name: str) -> bool:
    """Whether what stands before a colon is a condition and the start of a comment, unlike "rule #2"."""
    before, *comment = re.split("#|--", name, maxsplit=1)
    if not comment or re.fullmatch(r"[\w./-]*", before.strip()):
        return False
    try:
        return bool(conditions.parse(before, "--rule").columns)
    except InputError:
        return False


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
    """Rules whose names have been found in the data. Each is one of the features of `spec`."""

    spec: FeatureSpec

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
        names = declare(tx, options, [*scores, *tx.schema.scores], screening)
        features = tuple(names.formula(Reader("rule", *rule)) for rule in rules)
        return cls(FeatureSpec.of(tx, features, delay, options.window_lengths()))

    def fired(self, rows: pl.LazyFrame, wanted: Array) -> pl.DataFrame:
        """Whether each rule holds for each of the `wanted` ROWs. `rows` have a report time on every fraud."""
        distinct, places = np.unique(wanted, return_inverse=True)
        values = values_of(self.spec, rows, distinct)
        return pl.DataFrame([values.of(rule) for rule in self.spec.features])[places]
