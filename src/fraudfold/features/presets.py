"""The named feature sets."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from fraudfold.data.transactions import Transactions
from fraudfold.durations import HOUR, MINUTE, format_duration
from fraudfold.errors import InputError, suggest
from fraudfold.features.admission import check_declared, check_named, leak_in, role_columns, sources
from fraudfold.features.discovery import discover
from fraudfold.features.history import HISTORY_FEATURES, AutoWindows
from fraudfold.features.options import FeatureOptions, baseline_window
from fraudfold.features.proposals import history_feature, proposal_named
from fraudfold.features.screening import Screening, ages_of, own_feature, sampled_by_label
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.io.raw_table import find_name
from fraudfold.validation.label_timing import LabelTiming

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
    history = [*_history(tx, windows), *_handbook(tx, windows)]
    names = {f.named_apart(tx.kinds).name for f in history if f.from_history}
    wanted = (name or wanted_features(options) for name in sets)

    def from_history(name: str) -> bool:
        return name in names or bool((found := proposal_named(tx, name, windows[-1])) and found.from_history)

    historic = any(
        any(map(from_history, each)) if isinstance(each, tuple) else each != "columns" for each in wanted
    )
    if not historic or not (tx.roles.card or tx.roles.entities):
        return own
    return own if sampled_by_label(tx, tx.rows) else max(own, windows[-1])


def feature_spec(
    tx: Transactions,
    options: FeatureOptions,
    screening: Screening,
    timing: LabelTiming,
    declared: Sequence[Feature],
    wanted: str | tuple[str, ...],
    *,
    discover_at: datetime | None,
) -> FeatureSpec:
    """The `wanted` set or names, and then the declared features.

    ``auto`` also gets those that are found to help in what is known at `discover_at`.
    """
    windows = options.window_lengths()
    clock = _clock(tx, screening, "hour", "weekday")
    sets = {
        "columns": [*screening.kept, *_clock(tx, screening, "hour")],
        "auto": [*screening.kept, *screening.ages, *clock, *_history(tx, windows)],
        "handbook": list(_handbook(tx, windows)),
    }
    if isinstance(wanted, tuple):
        every = (f.named_apart(tx.kinds) for each in sets.values() for f in each if f.name != f.column)
        derived = {feature.name: feature for feature in every}
        flag = "--features"
        named = (name for name in wanted if not find_name(name, [each.name for each in declared]))
        features = [
            derived.get(name)
            or proposal_named(tx, name, windows[-1])
            or own_feature(tx, _column(tx, name, derived), flag)
            for name in named
        ]
        check_named(tx, screening, features)
    else:
        if wanted == "handbook" and not (tx.first and tx.roles.card and tx.roles.amount):
            raise InputError(
                f"`--features handbook` needs a time, a card and an amount, and {tx.name} does not have "
                "all three. Name them with --time, --card and --amount, or use `--features auto`."
            )
        features = [f for f in _named_apart(sets[wanted]) if not sources(tx, f) & screening.excluded]
    leaks = {f: cause for f in features if (cause := leak_in(tx, f, sampled=screening.sampled_by_label))}
    if leaks and wanted != "auto":
        raise InputError(f"{next(iter(leaks.values()))} Or use `--features auto`.")
    features = [feature for feature in features if feature not in leaks]
    for feature in declared:
        check_declared(tx, screening, feature, [each.name for each in features])
    if not (features or declared):
        raise InputError(f"{tx.name} has no column that a model can use. Name one with --include.")
    if wanted == "auto" and discover_at:
        built_in = FeatureSpec.of(tx, features, timing.lag, windows)
        found = discover(tx, built_in, screening, windows, timing, discover_at)
        features += [f for f in found if not find_name(f.name, [each.name for each in declared])]
    return FeatureSpec.of(tx, (*features, *declared), timing.lag, windows)


def _column(tx: Transactions, name: str, derived: Iterable[str]) -> str:
    if column := find_name(name, tx.kinds):
        return column
    hint = suggest(name, [*tx.kinds, *derived])
    raise InputError(f"`--features {name}`: {tx.name} has no such column, and it names no feature. {hint}")


def derived_features(tx: Transactions, windows: tuple[timedelta, ...]) -> dict[str, Feature]:
    """All that can be made with these windows, by name, whatever screening would say."""
    clock = ("weekday", "weekend", *(() if tx.dates_only else ("hour", "night"))) if tx.first else ()
    every = [*(Feature(name, name) for name in clock), *ages_of(tx).values()]
    every += _history(tx, windows)
    every += _handbook(tx, windows) if tx.first and tx.roles.card and tx.roles.amount else ()
    named = (feature.named_apart(tx.kinds) for feature in every if feature.name != feature.column)
    return {feature.name: feature for feature in named}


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


def _history(tx: Transactions, windows: tuple[timedelta, ...]) -> Iterator[Feature]:
    if tx.first is None:
        return
    bursts = () if tx.dates_only else tuple(w for w in (10 * MINUTE, HOUR) if w < windows[0])
    lengths = AutoWindows(windows, windows[-1], baseline_window(windows), bursts)
    for key in dict.fromkeys(filter(None, (tx.roles.card, *tx.roles.entities))):
        for function, definition in HISTORY_FEATURES.items():
            choose = definition.card if key == tx.roles.card else definition.entity
            if choose and all(role_columns(tx, definition)):
                yield from (history_feature((key,), function, w) for w in dict.fromkeys(choose(lengths)))
