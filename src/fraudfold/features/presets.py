"""The named feature sets."""

import shlex
from collections.abc import Iterable, Iterator
from datetime import timedelta

from fraudfold.columns import AMOUNT, CARD
from fraudfold.data.read import column_named
from fraudfold.data.transactions import Transactions
from fraudfold.durations import HOUR, MINUTE, format_duration
from fraudfold.errors import InputError
from fraudfold.features.history import HISTORY_FEATURES, AutoWindows, HistoryFeature
from fraudfold.features.options import FeatureOptions
from fraudfold.features.screening import EXCLUDED, Screening, ages_of, own_feature, sampled_by_label
from fraudfold.features.spec import Feature, FeatureSpec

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


def warm_up_length(tx: Transactions, options: FeatureOptions, sets: Iterable[str | None]) -> timedelta:
    """How much of the file's start only fills the windows of these sets (None is the requested one)."""
    windows = options.window_lengths()
    history = [*_history(tx, windows, timedelta()), *_handbook(tx, windows)]
    names = {f.named_apart(tx.kinds).name for f in history if f.from_history}
    wanted = (name or wanted_features(options) for name in sets)
    historic = any(names & set(each) if isinstance(each, tuple) else each != "columns" for each in wanted)
    if not historic or not (tx.roles.card or tx.roles.entities):
        return timedelta()
    return timedelta() if sampled_by_label(tx, tx.rows) else windows[-1]


def feature_spec(
    tx: Transactions, options: FeatureOptions, screening: Screening, delay: timedelta, name: str | None = None
) -> FeatureSpec:
    """The requested features, or those of the set `name`."""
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
        features = [
            derived.get(name) or own_feature(tx, column_named(tx, name, flag), flag) for name in wanted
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


def _sources(tx: Transactions, feature: Feature) -> set[str]:
    """The file's columns that a feature is made from."""
    columns = feature.column, *_role_columns(tx, feature.definition)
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
                yield Feature(f"{key}_{title}_{length}_WINDOW", function, key, window)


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
                    yield Feature(f"{key}_{function}{suffix}", function, key, window)
