"""The named feature sets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from fraudfold.data import column_named
from fraudfold.data.transactions import Transactions
from fraudfold.durations import DAY, HOUR, MINUTE, Duration, format_duration, parse_durations
from fraudfold.errors import InputError
from fraudfold.features.recipe import AMOUNT_MEASURES, CARD_MEASURES, Feature, Recipe
from fraudfold.features.screening import Screening, own_feature

FEATURE_SETS = ("auto", "columns", "handbook")
DEFAULT_WINDOWS = ("1d", "7d", "30d")
MOST_WINDOWS = 12


@dataclass(frozen=True)
class FeatureRequest:
    """What the user asked of the features: a named set or a list of names, and the history windows."""

    features: str | tuple[str, ...] = "auto"
    windows: tuple[timedelta, ...] = ()

    @classmethod
    def parse(cls, features: str | Sequence[str], windows: Sequence[Duration]) -> "FeatureRequest":
        lengths = parse_durations(windows, "--windows", most=MOST_WINDOWS)
        if isinstance(features, str) and features.lower() in FEATURE_SETS:
            return cls(features.lower(), lengths)
        names = (
            tuple(name.strip() for name in features.split(","))
            if isinstance(features, str)
            else tuple(features)
        )
        if not names or len(set(names)) < len(names):
            raise InputError(
                f"--features takes {', '.join(FEATURE_SETS)}, or a list of different column names."
            )
        return cls(names, lengths)

    def warm_up(self, tx: Transactions, sets: Iterable[str | None]) -> timedelta:
        """How much of the file's start only fills the windows of these sets (None is the requested one)."""
        keyed = tx.roles.card or tx.roles.entities
        historic = any((name or self.features) in ("auto", "handbook") for name in sets)
        return self.windows[-1] if keyed and historic else timedelta()

    def recipe(
        self, tx: Transactions, screening: Screening, lag: timedelta, name: str | None = None
    ) -> Recipe:
        """The requested features, or those of the set `name`."""
        wanted, memory = name or self.features, 2 * self.windows[-1]
        sets = {
            "columns": [*screening.kept, *_clock(tx, screening, "hour")],
            "auto": [
                *screening.kept,
                *screening.ages,
                *_clock(tx, screening, "hour", "weekday"),
                *_history(tx, self.windows, memory),
            ],
            "handbook": list(_handbook(tx, self.windows)),
        }
        if isinstance(wanted, tuple):
            derived = {f.name: f for features in sets.values() for f in features if f.name not in tx.kinds}
            features = [derived.get(n) or own_feature(tx, column_named(tx, n, "--features")) for n in wanted]
        else:
            if wanted == "handbook" and not (tx.first and tx.roles.card and tx.roles.amount):
                raise InputError(
                    f"--features handbook needs a time, a card and an amount, and {tx.name} does not have "
                    "all "
                    "three. Name them with --time, --card and --amount, or use --features auto."
                )
            features = [f for f in _named_apart(sets[wanted]) if not _sources(tx, f) & screening.excluded]
        if not features:
            raise InputError(f"{tx.name} has no column that a model can use. Name one with --include.")
        return Recipe(tuple(features), lag, memory)


def _sources(tx: Transactions, feature: Feature) -> set[str | None]:
    """The file's columns that a feature is made from."""
    return {
        feature.column,
        tx.roles.amount if feature.measure in AMOUNT_MEASURES else None,
        tx.roles.card if feature.measure in CARD_MEASURES else None,
    }


def _named_apart(features: list[Feature]) -> Iterator[Feature]:
    """The file's own columns come first and keep their names."""
    taken: set[str] = set()
    for feature in features:
        while feature.name in taken:
            feature = replace(feature, name=f"{feature.name}_derived")
        taken.add(feature.name)
        yield feature


def _clock(tx: Transactions, screening: Screening, *measures: str) -> list[Feature]:
    if tx.first is None:
        return []
    # Over a short span the weekday only counts time.
    usable = {"hour": not tx.dates_only, "weekday": screening.span >= 28 * DAY}
    return [Feature(measure, measure) for measure in measures if usable[measure]]


def _handbook(tx: Transactions, windows: tuple[timedelta, ...]) -> Iterator[Feature]:
    """The features of Le Borgne, Siblini, Lebichot and Bontempi (2022), under their names."""
    yield Feature(str(tx.roles.amount), "number", tx.roles.amount)
    yield Feature("TX_DURING_WEEKEND", "weekend")
    yield Feature("TX_DURING_NIGHT", "night")
    for key in (tx.roles.card, *tx.roles.entities):
        own = key == tx.roles.card
        titles = (
            {"NB_TX": "payments", "AVG_AMOUNT": "mean_amount"}
            if own
            else {"NB_TX": "mature_payments", "RISK": "fraud_share"}
        )
        for window in windows:
            length = format_duration(window).upper().replace("D", "DAY")
            yield from (
                Feature(f"{key}_{title}_{length}_WINDOW", measure, key, window)
                for title, measure in titles.items()
            )


def _history(tx: Transactions, windows: tuple[timedelta, ...], memory: timedelta) -> Iterator[Feature]:
    if tx.first is None:
        return
    card, longest = tx.roles.card, windows[-1]
    bursts = () if tx.dates_only else tuple(w for w in (10 * MINUTE, HOUR) if w < windows[0])
    for key in dict.fromkeys(filter(None, (card, *tx.roles.entities))):
        measures: dict[str, tuple[timedelta, ...]] = {
            "payments": (*bursts, *windows) if key == card else (*bursts[1:], windows[0], longest),
            "hours_since_payment": (longest,),
            "days_since_fraud": (memory,),
            "fraud_rate": (longest,) if key == card else windows,
        }
        if tx.roles.amount:
            measures["amount_over_usual"] = (memory,)
        if key == card:
            measures["days_active"] = (longest,)
            if tx.roles.amount:
                measures["mean_amount"] = windows
                measures["amount_in_spreads"] = (memory,)
                measures["peak_over_usual"] = (*windows[:-1], longest / 2)
        else:
            measures |= dict.fromkeys(("fraud_run", "fraud_run_days", "days_since_genuine"), (memory,))
            if tx.roles.amount:
                measures["last_fraud_amount"] = (memory,)
            if card:
                measures |= {"cards": (longest,), "days_since_this_card": (longest,)}
        for measure, lengths in measures.items():
            for window in dict.fromkeys(lengths):
                counted = measure in ("payments", "mean_amount", "fraud_rate", "peak_over_usual", "cards")
                suffix = f"_{format_duration(window)}" if counted else ""
                yield Feature(f"{key}_{measure}{suffix}", measure, key, window)
