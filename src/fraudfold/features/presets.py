"""The named feature sets."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from fraudfold.columns import AMOUNT, CARD
from fraudfold.data.read import column_named
from fraudfold.data.transactions import Transactions
from fraudfold.durations import HOUR, MINUTE, format_duration
from fraudfold.errors import InputError
from fraudfold.features.formulas import parsed
from fraudfold.features.history import HISTORY_FEATURES, AutoWindows, HistoryFeature
from fraudfold.features.options import FeatureOptions
from fraudfold.features.screening import EXCLUDED, Screening, ages_of, own_feature, sampled_by_label
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.io.raw_table import find_name

FEATURE_SETS = ("auto", "columns", "handbook")


def wanted_features(options: FeatureOptions) -> str | tuple[str, ...]:
    """The name of a set, or the names of features."""
    given = options.features
    if isinstance(given, str) and given.lower() in FEATURE_SETS:
        return given.lower()
    names = tuple(map(str.strip, given.split(",")) if isinstance(given, str) else given)
    if not names or len(set(names)) < len(names):
        raise InputError(f"--features takes {', '.join(FEATURE_SETS)}, or a list of different column names.")
    return names


def by_role(tx: Transactions, name: str) -> str:
    """A name with the column in place of `amount` or `card`, also at the start of a feature's."""
    if name.lower() == "amount":
        return tx.roles.amount or name
    return re.sub("(?i)^card(?=_|$)", lambda role: tx.roles.card or role[0], name)


def warm_up_length(
    tx: Transactions, options: FeatureOptions, sets: Iterable[str | None], declared: Sequence[Feature]
) -> timedelta:
    """How much of the file's start only fills the windows of these sets (None is the requested one)."""
    windows = options.window_lengths()
    own = max((leaf.window for feature in declared for leaf in feature.leaves), default=timedelta())
    history = [*_history(tx, windows, timedelta()), *_handbook(tx, windows)]
    names = {f.named_apart(tx.kinds).name for f in history if f.from_history}
    wanted = (name or wanted_features(options) for name in sets)
    historic = any(names & set(each) if isinstance(each, tuple) else each != "columns" for each in wanted)
    if not historic or not (tx.roles.card or tx.roles.entities):
        return own
    return own if sampled_by_label(tx, tx.rows) else max(own, windows[-1])


def feature_spec(
    tx: Transactions,
    options: FeatureOptions,
    screening: Screening,
    delay: timedelta,
    declared: Sequence[Feature],
    name: str | None = None,
) -> FeatureSpec:
    """The requested features, or those of the set `name`; and then the declared ones."""
    wanted, windows = name or wanted_features(options), options.window_lengths()
    baseline = 2 * windows[-1]
    clock = _clock(tx, screening, "hour", "weekday")
    sets = {
        "columns": [*screening.kept, *_clock(tx, screening, "hour")],
        "auto": [*screening.kept, *screening.ages, *clock, *_history(tx, windows, baseline)],
        "handbook": list(_handbook(tx, windows)),
    }
    if isinstance(wanted, tuple):
        every = (f.named_apart(tx.kinds) for each in sets.values() for f in each if f.name != f.column)
        derived = {feature.name: feature for feature in every}
        flag = "--features"
        named = (name for name in wanted if not find_name(name, [each.name for each in declared]))
        features = [
            derived.get(name) or own_feature(tx, column_named(tx, name, flag), flag) for name in named
        ]
        _check_named(tx, screening, features)
    else:
        if wanted == "handbook" and not (tx.first and tx.roles.card and tx.roles.amount):
            raise InputError(
                f"`--features handbook` needs a time, a card and an amount, and {tx.name} does not have "
                "all three. Name them with --time, --card and --amount, or use `--features auto`."
            )
        features = [f for f in _named_apart(sets[wanted]) if not _sources(tx, f) & screening.excluded]
    leaks = {f: cause for f in features if (cause := leak_in(tx, f, sampled=screening.sampled_by_label))}
    if leaks and wanted != "auto":
        raise InputError(f"{next(iter(leaks.values()))} Or use `--features auto`.")
    features = [feature for feature in features if feature not in leaks]
    for feature in declared:
        _check_declared(tx, screening, feature, [each.name for each in features])
    features += declared
    if not features:
        raise InputError(f"{tx.name} has no column that a model can use. Name one with --include.")
    return FeatureSpec(tuple(features), delay, baseline)


def leak_in(tx: Transactions, feature: Feature, *, sampled: bool) -> str | None:
    """How the way that these data were exported would let a feature tell the label."""
    if sampled and feature.from_history:
        return (
            f"{feature.name} comes from history, which would give the label away: {tx.roles.weight} shows "
            "that frauds and genuine rows were sampled at different rates. Export every row."
        )
    if (key := tx.schema.undated_key) and feature.definition.uses_labels:
        return (
            f"{feature.name} comes from labels, which would give the answer away: the frauds are listed "
            f"by {key}, with no report times. Export the report times."
        )
    return None


def derived_features(tx: Transactions, windows: tuple[timedelta, ...]) -> dict[str, Feature]:
    """All that can be made with these windows, by name, whatever screening would say."""
    clock = ("weekday", "weekend", *(() if tx.dates_only else ("hour", "night"))) if tx.first else ()
    every = [*(Feature(name, name) for name in clock), *ages_of(tx).values()]
    every += _history(tx, windows, 2 * windows[-1])
    every += _handbook(tx, windows) if tx.first and tx.roles.card and tx.roles.amount else ()
    named = (feature.named_apart(tx.kinds) for feature in every if feature.name != feature.column)
    return {feature.name: feature for feature in named}


def _check_named(tx: Transactions, screening: Screening, features: list[Feature]) -> None:
    """Naming a feature overrules what screening saw in the values, but not --exclude or a barred column."""
    for feature in features:
        for column in sorted(_sources(tx, feature) & screening.dropped.keys()):
            reason = screening.dropped[column]
            if reason == EXCLUDED:
                raise InputError(
                    f"{feature.name} is in --features, and needs {column}, which is in --exclude. Leave it "
                    "out of one."
                )
            if reason == tx.barred.get(column):
                raise InputError(
                    f"{column} is left out: {reason}. Leave it out of --features, or add "
                    f"`--include {shlex.quote(column)}`."
                )


def _check_declared(tx: Transactions, screening: Screening, feature: Feature, taken: list[str]) -> None:
    """What a model may not learn from, although a rule may read it."""
    lead = f"The feature {feature.name}"
    if find_name(feature.name, taken):
        raise InputError(f"{lead} has the name of a built-in one. Give it another.")
    for leaf in feature.leaves:
        if cause := leak_in(tx, leaf, sampled=screening.sampled_by_label):
            raise InputError(f"{cause} Or leave out the feature {feature.name}.")
    for column in sorted(_sources(tx, feature) & screening.excluded):
        if (reason := screening.dropped[column]) == EXCLUDED:
            raise InputError(f"{lead} needs {column}, which is in --exclude. Leave it out of one.")
        raise InputError(
            f"{lead} needs {column}, which is left out: {reason}. If it is known when the payment is made, "
            f"add `--include {shlex.quote(column)}`."
        )
    for column in _values_shown(feature):
        if column in tx.personal and column not in (each.column for each in screening.kept):
            raise InputError(
                f"{lead} could put values of {column} in the saved model: {tx.personal[column]}. Use it only "
                "in a condition, in LENGTH, as a key, or in count, distinct or new."
            )


def _values_shown(feature: Feature) -> Iterator[str]:
    """The columns whose values could be read off the feature's, and so off a model's splits and levels."""
    if feature.function == "category" or feature.definition.of == "number":
        yield str(feature.column)
    elif feature.function in ("formula", "text"):
        shown = parsed(feature).shown
        for operand in feature.operands:
            yield from _values_shown(operand.feature) if operand.name in shown else ()


def _sources(tx: Transactions, feature: Feature) -> set[str]:
    """The file's columns that a feature is made from."""
    columns = (
        *feature.columns,
        *(name for leaf in feature.leaves for name in _role_columns(tx, leaf.definition)),
    )
    return {part for name in columns if name for part in (name, *tx.compounds.get(name, ()))}


def _role_columns(tx: Transactions, definition: HistoryFeature) -> list[str | None]:
    return [{AMOUNT: tx.roles.amount, CARD: tx.roles.card}[name] for name in definition.inputs]


def _named_apart(features: list[Feature]) -> list[Feature]:
    """The file's own columns come first and keep their names."""
    named: dict[str, Feature] = {}
    for feature in features:
        apart = feature.named_apart(named)
        named[apart.name] = apart
    return list(named.values())


def _clock(tx: Transactions, screening: Screening, *functions: str) -> list[Feature]:
    if tx.first is None:
        return []
    usable = {"hour": not tx.dates_only, "weekday": screening.weekdays}
    return [Feature(function, function) for function in functions if usable[function]]


def _handbook(tx: Transactions, windows: tuple[timedelta, ...]) -> Iterator[Feature]:
    """The features of Le Borgne, Siblini, Lebichot and Bontempi (2022), under their names."""
    yield Feature(str(tx.roles.amount), "number", tx.roles.amount)
    yield Feature("TX_DURING_WEEKEND", "weekend")
    yield Feature("TX_DURING_NIGHT", "night")
    of_card = {"NB_TX": "payments", "AVG_AMOUNT": "mean_amount"}
    of_entity = {"NB_TX": "mature_payments", "RISK": "fraud_share"}
    for key in (tx.roles.card, *tx.roles.entities):
        for window in windows:
            length = format_duration(window).upper().replace("D", "DAY")
            for title, function in (of_card if key == tx.roles.card else of_entity).items():
                yield Feature(f"{key}_{title}_{length}_WINDOW", function, window=window, key=(str(key),))


def _history(tx: Transactions, windows: tuple[timedelta, ...], baseline: timedelta) -> Iterator[Feature]:
    if tx.first is None:
        return
    bursts = () if tx.dates_only else tuple(w for w in (10 * MINUTE, HOUR) if w < windows[0])
    lengths = AutoWindows(windows, windows[-1], baseline, bursts)
    for key in dict.fromkeys(filter(None, (tx.roles.card, *tx.roles.entities))):
        for function, definition in HISTORY_FEATURES.items():
            choose = definition.card if key == tx.roles.card else definition.entity
            if choose and all(_role_columns(tx, definition)):
                for window in dict.fromkeys(choose(lengths)):
                    suffix = f"_{format_duration(window)}" if definition.named_by_window else ""
                    yield Feature(f"{key}_{function}{suffix}", function, window=window, key=(key,))
