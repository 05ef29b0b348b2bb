"""Decide which of the file's own columns a model may see."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraudfold.columns import ID, LABEL, ROW, TIME, WEIGHT, in_order, literal_col
from fraudfold.data.infer.outcomes import TELLS_LABEL
from fraudfold.data.infer.personal import CARD_NUMBERS, PERSONAL_CATEGORY
from fraudfold.data.labels.join import FROM_LABEL_FILE
from fraudfold.data.read import column_named
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY
from fraudfold.errors import InputError
from fraudfold.features.leakage import LeakageTest, leakage_test
from fraudfold.features.options import FeatureOptions
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.findings import Finding, FindingType
from fraudfold.options import listed
from fraudfold.validation.label_timing import LabelTiming, frauds_of, labels_as_of
from fraudfold.validation.maturity import maturity_of

SAMPLE_GENUINE, SAMPLE_FRAUDS = 50_000, 20_000
EXCLUDED = "excluded"
_LABEL_WORDS = re.compile("fraud|charge.?back|disput|label", re.IGNORECASE)
_GIVES_AWAY = "gives the label away"
_COUNTS_TIME = "merely counts time"
_LATER = "sometimes later than its payment"
_NO_HISTORY = "its history would give the label away, as the row weights depend on the label"
_NOT_FEATURES = {"key": "an id", "time": "a raw time", "text": "free text"}
LEAKY_COLUMN = FindingType(
    "suspected_leak",
    "A column that passed [screening](models.md#screening) picks out most frauds",
    "{column} alone picks out {recall:.0%} of known frauds, and {precision:.0%} of what it picks is fraud. "
    "It may have been filled in after the fraud was known, making the figures too good.",
    "If it is not known when the payment is made, leave it out with --exclude {col}.",
)


@dataclass(frozen=True)
class Screening:
    """The columns kept, ages derived from other times, and why each other column is left out.

    Attributes:
        excluded: The columns from which nothing may be made.
        weekdays: The day of the week means something: rows are dated to the day, over four weeks or more.
        sampled_by_label: Row weights depend on the label, so history cannot be used.
        personal: The columns that seem to identify people, with the evidence.
    """

    kept: tuple[Feature, ...] = ()
    ages: tuple[Feature, ...] = ()
    dropped: dict[str, str] = field(default_factory=dict)
    excluded: frozenset[str] = frozenset()
    suspects: dict[str, LeakageTest] = field(default_factory=dict)
    weekdays: bool = False
    sampled_by_label: bool = False
    personal: dict[str, str] = field(default_factory=dict)

    @property
    def leaks(self) -> dict[str, str]:
        """The dropped columns whose values show that they were filled in later."""
        return {name: why for name, why in self.dropped.items() if why in (_GIVES_AWAY, _LATER)}

    def unused(self, used: Sequence[str]) -> dict[str, str]:
        """The dropped columns that were not asked for by name anyway."""
        aged = {age.column: f", used as {age.name}" for age in self.ages if age.name in used}
        return {name: why + aged.get(name, "") for name, why in self.dropped.items() if name not in used}

    def findings(self, *specs: FeatureSpec) -> list[Finding]:
        """A warning for each suspect column that a model did use, also through a declared feature."""
        used = {name for spec in specs for name in spec.names}
        read = {name for spec in specs for leaf in spec.leaves for name in (leaf.name, *leaf.columns)}
        found = [
            PERSONAL_CATEGORY(name=name, reason=reason)
            for name, reason in self.personal.items()
            if name in used
        ]
        sources = {age.name: str(age.column) for age in self.ages}
        for name, test in self.suspects.items():
            if name in read:
                col = shlex.quote(sources.get(name, name))
                found.append(LEAKY_COLUMN(column=name, col=col, recall=test.recall, precision=test.precision))
        return found


def tells_label(tx: Transactions, column: str) -> bool:
    """Whether it is the label or its report time, or either was read from it or with it."""
    role = column in (tx.roles.label, tx.roles.label_time)
    return role or tx.barred.get(column) in (FROM_LABEL_FILE, TELLS_LABEL)


def own_feature(tx: Transactions, column: str, flag: str = "--include") -> Feature:
    """One of the file's columns, asked for by name with `flag`."""
    if tells_label(tx, column):
        raise InputError(f"{column} tells the label, so it cannot be a feature. Leave it out of {flag}.")
    if tx.kinds[column] == "time":
        raise InputError(
            f"{column} is a raw time, which no model can use. Leave it out of {flag}; the hour is derived "
            "for you."
        )
    if column in tx.personal:
        if not _may_be_quantity(tx, column):
            raise InputError(_personal_feature(tx, column, flag))
        return Feature(column, "number", column)
    numeric = tx.kinds[column] != "category" and tx.rows.collect_schema()[column].is_numeric()
    return Feature(column, "number" if numeric else "category", column)


def _may_be_quantity(tx: Transactions, column: str) -> bool:
    """Whether a personal column holds numbers that were only guessed to be ids."""
    if column in (tx.roles.card, tx.roles.id, *tx.roles.entities) or tx.personal[column] == CARD_NUMBERS:
        return False
    cells = literal_col(column)
    numeric = cells.cast(pl.Float64, strict=False).count() == cells.count()
    return tx.rows.select(numeric).collect(engine="streaming").item()


def _personal_feature(tx: Transactions, column: str, flag: str) -> str:
    cause = (
        f"{column} cannot be a feature, since the saved model would hold its values: {tx.personal[column]}."
    )
    if column in (tx.roles.card, tx.roles.id, *tx.roles.entities):
        return f"{cause} Leave it out of {flag}."
    name = shlex.quote(column)
    return (
        f"{cause} Leave it out of {flag}, and give it a history with `--entity {name}`. "
        f"If it is not personal data, add `--category {name}` instead."
    )


def sampled_by_label(tx: Transactions, rows: pl.LazyFrame) -> bool:
    """Whether frauds and genuine rows differ in weight, by a fifth and beyond chance.

    An export that kept all frauds and some genuine rows has a busy history just where there is fraud.
    """
    if tx.roles.weight is None:
        return False
    weight, label = pl.col(WEIGHT), pl.col(LABEL)
    sides = (part for side in (0, 1) for part in (weight.filter(label == side).mean(), (label == side).sum()))
    summary = rows.select(part.alias(str(place)) for place, part in enumerate((*sides, weight.std())))
    genuine_weight, genuine, fraud_weight, frauds, spread = summary.collect(engine="streaming").row(0)
    if genuine_weight is None or fraud_weight is None:
        return False
    chance = 4 * spread * (1 / genuine + 1 / frauds) ** 0.5
    return bool(abs(genuine_weight - fraud_weight) > max(chance, 0.2 * min(genuine_weight, fraud_weight)))


def ages_of(tx: Transactions) -> dict[str, Feature]:
    """For each other column of times, the hours from it to the payment."""
    types, in_role = tx.rows.collect_schema(), (*tx.roles.time, tx.roles.label_time)
    # Times of day and dates of unclear order stay text, and nothing can be counted from them.
    times = (name for name, kind in tx.kinds.items() if kind == "time" and types[name].is_temporal())
    aged = (name for name in times if tx.first and name not in in_role)
    return {name: Feature(f"hours_since_{name}", "hours_since", name).named_apart(tx.kinds) for name in aged}


def screen(
    tx: Transactions,
    options: FeatureOptions,
    timing: LabelTiming,
    *,
    test_start: datetime | None,
    declared: Sequence[Feature] = (),
) -> Screening:
    """Screen on the rows that are mature at `test_start`, with their labels as known then."""
    included = {column_named(tx, name, "--include") for name in listed(options.include)}
    excluded = {column_named(tx, name, "--exclude") for name in listed(options.exclude)}
    if both := included & excluded:
        raise InputError(f"{both.pop()} is named by both --include and --exclude. Leave it out of one.")
    roles, every_age = tx.roles, ages_of(tx)
    in_role = {roles.label, roles.label_time, roles.card, roles.id, roles.weight}
    in_role |= {*roles.time, *roles.entities}
    dropped: dict[str, str] = {}
    features = []
    for column, kind in tx.kinds.items():
        age = every_age.get(column)
        if column in included:
            twice = column in ",".join(listed(options.features)).split(",")
            flag = "--include and --features" if twice else "--include"
            features.append(age if age and column not in tx.barred else own_feature(tx, column, flag))
        elif column in excluded:
            dropped[column] = EXCLUDED
        elif column in in_role:
            continue
        elif column in tx.barred or kind in _NOT_FEATURES:
            dropped[column] = tx.barred.get(column) or _NOT_FEATURES[kind]
            if age and column not in tx.barred:
                features.append(age)
        else:
            features.append(own_feature(tx, column))

    # Ids, times and free text are no features, and so are looked at only where something is made from them.
    read = [name for each in declared for name in each.columns if name in dropped]
    sources = dict.fromkeys([*roles.entities, *(name for name in read if tx.kinds[name] in _NOT_FEATURES)])
    keys = [Feature(key, "category", key) for key in sources if key not in included | excluded]
    rows = _visible_rows(tx, timing, test_start, features + keys)
    sample, label, weight = _sample(rows)
    unreported = _unreported(tx, timing, test_start, sample)
    kept, suspects = [], {}
    for feature in features:
        values = sample[feature.name]
        found = leakage_test(values, label, weight, unreported=unreported)
        if feature.column == roles.amount:
            reason = None
        elif values.n_unique() <= 1:
            # A rare flag can miss the sample altogether.
            reason = "has one value only" if _constant(rows, feature.name) else None
        else:
            reason = _drop_reason(feature, values, found, timed=tx.first is not None)
        # An age is blank where its time is later, but a declared feature would see that time.
        if feature.function == "hours_since" and (reason is None or feature.column in read):
            later = _updated_later(sample[_signed(feature)], label, weight, dates_only=tx.dates_only)
            reason = _LATER if later else reason
        if found.suspect and feature.column != roles.amount:
            suspects[feature.name] = found
        if reason is None or feature.column in included:
            kept.append(feature)
        elif reason in (_GIVES_AWAY, _LATER):
            dropped[str(feature.column)] = reason
            excluded.add(str(feature.column))
        else:
            dropped.setdefault(str(feature.column), reason)
    # A key that is filled in with the dispute, such as a case number, would leak through its history.
    for key in keys:
        if leakage_test(_presence(sample[key.name], label), label, weight, unreported=unreported).gives_away:
            dropped[key.name] = _GIVES_AWAY
            excluded.add(key.name)
    sampled = sampled_by_label(tx, rows)
    if sampled and tx.first:
        dropped = dict.fromkeys(filter(None, (roles.card, *roles.entities)), _NO_HISTORY) | dropped
    ages = tuple(feature for feature in kept if feature.function == "hours_since")
    span = (test_start or tx.last) - tx.first if tx.first and tx.last else timedelta()
    own = tuple(feature for feature in kept if feature not in ages)
    # Over a short span the weekday only counts time, and a week's or a month's date has none of its own.
    weekdays = span >= 28 * DAY and timing.period == DAY
    return Screening(own, ages, dropped, frozenset(excluded), suspects, weekdays, sampled, tx.personal)


def _visible_rows(
    tx: Transactions, timing: LabelTiming, test_start: datetime | None, features: list[Feature]
) -> pl.LazyFrame:
    """The features and labels of the rows that screening may read."""
    rows = timing.apply(tx.rows).filter(pl.col(LABEL).is_not_null())
    if test_start is not None:
        rows = rows.filter(pl.col(TIME) < test_start - timing.delay).with_columns(labels_as_of(test_start))
    schema = rows.collect_schema()
    signed = [f.hours_since(schema).alias(_signed(f)) for f in features if f.function == "hours_since"]
    if tx.roles.weight:
        rows = rows.filter(pl.col(WEIGHT) > 0)
    return rows.select(TIME, ID, ROW, LABEL, WEIGHT, *(f.expression(schema) for f in features), *signed)


def _signed(age: Feature) -> str:
    return f"ff:signed:{age.column}"


def _updated_later(hours: pl.Series, label: np.ndarray, weight: np.ndarray, *, dates_only: bool) -> bool:
    """Whether a time follows its payment more often than by a typing error, in either class.

    Clocks and zones explain a day, and a payment with no time of day another, unless it marks frauds alone.
    """
    later = (hours < 0).fill_null(False).to_numpy()
    if (weight * label)[later].sum() < 0.8 * weight[later].sum():
        later = (hours < (-48 if dates_only else -24)).fill_null(False).to_numpy()
    return any(later[label == side].sum() >= max(5, 0.01 * (label == side).sum()) for side in (0, 1))


def _unreported(
    tx: Transactions, timing: LabelTiming, test_start: datetime | None, sample: pl.DataFrame
) -> float:
    """The share of the sample's fraud that still looks genuine, going by the reports known at the time."""
    now = test_start or timing.as_of
    if now is None or tx.roles.label_time is None or sample.is_empty():
        return 0.0
    maturity = maturity_of(frauds_of(tx.rows), now, dates_only=tx.dates_only)
    if maturity is None:
        return 0.0
    return min(maturity.missing((now - sample[TIME][-1]) / DAY, (now - sample[TIME][0]) / DAY), 0.9)


def _presence(key: pl.Series, label: np.ndarray) -> pl.Series:
    """Blank, genuine rows' usual value, or another. Which keys attract fraud is for history to learn."""
    usual = key.filter(label == 0).drop_nulls().mode().min()
    return key.is_not_null() if usual is None else key == usual


def _constant(rows: pl.LazyFrame, name: str) -> bool:
    return rows.select(literal_col(name).n_unique()).collect(engine="streaming").item() <= 1


def _sample(rows: pl.LazyFrame) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """One in n rows of each class, in time order, with weights that undo this and the export's sampling."""
    counts = rows.select(pl.len(), pl.col(LABEL).cast(pl.Int64).sum())
    total, frauds = counts.collect(engine="streaming").row(0)
    steps = np.array([(total - frauds) // SAMPLE_GENUINE + 1, frauds // SAMPLE_FRAUDS + 1])
    # Drawing by content keeps the sample the same however the rows are stored or ordered.
    step = pl.when(pl.col(LABEL) == 1).then(int(steps[1])).otherwise(int(steps[0])).cast(pl.UInt64)
    drawn = pl.struct(pl.exclude(ID, ROW, WEIGHT)).hash() % step == 0
    sample = in_order((rows.filter(drawn) if steps.max() > 1 else rows).collect(engine="streaming"))
    label = sample[LABEL].to_numpy()
    return sample, label, steps[label] * sample[WEIGHT].fill_null(1).to_numpy()


def _drop_reason(feature: Feature, values: pl.Series, found: LeakageTest, *, timed: bool) -> str | None:
    filled = values.drop_nulls()
    distinct = filled.n_unique()
    if found.gives_away or (found.pure and _LABEL_WORDS.search(feature.name)):
        return _GIVES_AWAY
    if feature.function == "hours_since":
        if len(filled) < len(values) / 2:
            return "comes after the transaction"
        return _COUNTS_TIME if _counts_time(filled) else None
    if len(filled) >= 100 and distinct > 0.95 * len(filled):
        whole = feature.function == "number" and (filled.cast(pl.Float64).to_numpy() % 1 == 0).all()
        if timed and whole and _counts_time(filled):
            return _COUNTS_TIME
        if feature.function == "category" or (whole and _spread_evenly(filled)):
            return "an id"
    return _COUNTS_TIME if timed and distinct > 1 and _counts_time(filled) else None


def _counts_time(values: pl.Series) -> bool:
    """Values in time order that only ever go one way, bar a little jitter; or levels that never return."""
    if len(values) < 20:
        return False
    if not values.dtype.is_numeric():
        return values.rle().len() == values.n_unique()
    if values.is_sorted() or values.is_sorted(descending=True):
        return True
    rank = values.gather_every(len(values) // 5000 + 1).rank().to_numpy()
    return bool(rank.std() > 0 and abs(np.corrcoef(rank, np.arange(len(rank)))[0, 1]) > 0.99)


def _spread_evenly(values: pl.Series) -> bool:
    """Serial numbers and hashes fill their range evenly, where balances and amounts in cents bunch."""
    shares = np.linspace(0.01, 0.99, 21)
    quantiles = np.quantile(values.cast(pl.Float64).to_numpy(), shares)
    even = np.linspace(quantiles[0], quantiles[-1], len(shares))
    return bool(np.abs(quantiles - even).max() < (0.03 + len(values) ** -0.5) * (even[-1] - even[0]))
