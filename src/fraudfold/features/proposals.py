"""The features that ``auto`` tries beyond its fixed ones, and their names."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

from fraudfold.data.transactions import Transactions
from fraudfold.durations import format_duration, parse_duration
from fraudfold.errors import InputError
from fraudfold.features.history import HISTORY_FEATURES
from fraudfold.features.screening import tells_label
from fraudfold.features.spec import Feature
from fraudfold.io.raw_table import find_name

Key = tuple[str, ...]
_OF_A_KEY = ("fraud_rate", "payments", "hours_since_payment")
_AND = "_and_"


def history_feature(key: Key, function: str, window: timedelta, column: str | None = None) -> Feature:
    """Under its usual name.

    >>> history_feature(("card", "shop"), "payments", timedelta(days=7)).name
    'card_and_shop_payments_7d'
    """
    length = format_duration(window) if HISTORY_FEATURES[function].named_by_window else None
    return Feature(
        "_".join(filter(None, (_AND.join(key), function, column, length))), function, column, window, key
    )


def cents(amount: str) -> Feature:
    return Feature(f"{amount}_cents", "cents", amount)


def between_keys(
    keys: Sequence[str], categories: Sequence[str], windows: Sequence[timedelta]
) -> Iterator[Feature]:
    """Each category's own history, and how many of one key or category there are to another.

    The first of the `keys` is the card, where there is one.
    """
    for category in categories:
        yield from (history_feature((category,), function, windows[-1]) for function in _OF_A_KEY)
    counted = [(key, other) for key in keys for other in keys if other != key]
    counted += [pair for category in categories for pair in ((keys[0], category), (category, keys[0]))]
    for key, column in counted:
        yield from (history_feature((key,), "distinct", each, column) for each in (windows[0], windows[-1]))


def within(key: Key, levels: Sequence[str], numbers: Sequence[str], window: timedelta) -> Iterator[Feature]:
    """The history of the key's payments that share one more column's value, and its numbers' deviations."""
    for column in (name for name in (*levels, *numbers) if name not in key):
        yield from (history_feature((*key, column), function, window) for function in _OF_A_KEY)
        if column in numbers:
            yield history_feature(key, "deviation", window, column)


def proposal_named(tx: Transactions, name: str, longest: timedelta) -> Feature | None:
    """The feature that would have this name if it were proposed. Its window may be any."""
    if tx.first is None or find_name(name, tx.kinds):
        return None
    if tx.roles.amount and find_name(name, [cents(tx.roles.amount).name]):
        return cents(tx.roles.amount)
    named = (column for column in tx.kinds if column.lower() in name.lower() and tx.kinds[column] != "time")
    columns = [column for column in named if not tells_label(tx, column) and column != tx.roles.weight]
    numbers = [column for column in columns if tx.kinds[column] == "number" and column not in tx.personal]
    any_, number = ("|".join(map(re.escape, each)) or "(?!)" for each in (columns, numbers))
    functions = "|".join(
        [*_OF_A_KEY, f"distinct(?=_(?:{any_})_[^_]+$)", f"deviation(?=_(?:{number})_[^_]+$)"]
    )
    pattern = f"({any_})(?:{_AND}({any_}))?(?:{_AND}({any_}))?_({functions})(?:_({any_}))?(?:_([^_]+))?"
    if not (parts := re.fullmatch(pattern, name, re.IGNORECASE)):
        return None
    *key, column = (part and find_name(part, columns) for part in parts.group(1, 2, 3, 5))
    definition = HISTORY_FEATURES[function := parts[4].lower()]
    if bool(column) == bool(definition.of) and bool(parts[6]) == definition.named_by_window:
        with suppress(InputError):
            window = parse_duration(parts[6], "") if parts[6] else longest
            return history_feature(tuple(dict.fromkeys(filter(None, key))), function, window, column)
    return None
