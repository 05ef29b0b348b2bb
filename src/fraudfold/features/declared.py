"""The user's own features: `NAME = EXPR`, of one row or of a key's history."""

import re
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from fraudfold import conditions
from fraudfold.columns import literal_col
from fraudfold.conditions import setting
from fraudfold.data.transactions import Transactions
from fraudfold.durations import parse_duration
from fraudfold.errors import InputError, suggest
from fraudfold.features.formulas import parsed
from fraudfold.features.namespace import Namespace, Reader
from fraudfold.features.options import FeatureOptions
from fraudfold.features.screening import Screening
from fraudfold.features.spec import Feature
from fraudfold.io.raw_table import find_name
from fraudfold.options import listed

AGGREGATES = ("count", "sum", "mean", "std", "min", "max", "distinct", "new", "fraud_rate")
MOST_FEATURES, MOST_OPERANDS = 200, 500
_FLAG = "--feature"
_QUOTED = r"""(?:"(?:[^"]|"")+"|`[^`]+`)"""
_NAME = rf"""\s*(?:{_QUOTED}\s*|[^"`+()\s][^"`+()]*)"""
_AGGREGATE = re.compile(
    rf"(\w+)\s*\(({_NAME}(?:\+{_NAME})*|\s*)\)\s*by\b({_NAME}(?:\+{_NAME})*)\bover\s(.+)", re.I | re.S
)
_LIKE_AGGREGATE = re.compile(rf"\b({'|'.join(AGGREGATES)})\s*\(|\)\s*(by|over)\b", re.I)


class Aggregate(NamedTuple):
    """`function(column) by key over window`, with the names as written."""

    function: str
    column: str | None
    key: list[str]
    window: timedelta


def parse_features(options: FeatureOptions) -> dict[Reader, Aggregate | None]:
    """Each declaration, checked as far as it can be without the data. A formula has no aggregate."""
    texts, found = listed(options.feature), dict[Reader, Aggregate | None]()
    if len(texts) > MOST_FEATURES:
        raise InputError(f"There are {len(texts):,} declared features, and the limit is {MOST_FEATURES}.")
    for text in texts:
        named = re.fullmatch(r"(?s)\s*([^\W\d]\w*)\s*=(?!=)\s*(\S.*)", text)
        if not named:
            raise InputError(
                f"{setting(_FLAG, text)} is not NAME = EXPR, with a name of letters, digits and underscores. "
                "To choose among the features that exist, use --features."
            )
        reader = Reader("feature", named[1], named[2].strip())
        reserved = "none", *conditions.KEYWORDS
        if find_name(reader.name, [*reserved, *(each.name for each in found)]):
            raise InputError(f"The name {reader.name} is taken. Give each feature a name of its own.")
        if _LIKE_AGGREGATE.search(re.sub(rf"'[^']*'|{_QUOTED}", "x", reader.text)):
            found[reader] = _parse_aggregate(reader)
        elif conditions.parse(reader.text, _FLAG).columns:
            found[reader] = None
        else:
            raise InputError(f"{setting(_FLAG, text)} names no column, so it would never vary.")
    return found


def _parse_aggregate(reader: Reader) -> Aggregate:
    if not (parts := _AGGREGATE.fullmatch(reader.text)):
        raise InputError(
            f"The {reader} is not AGG(COL) by KEY over WINDOW, as in sum(amount) by card over 7d. To use "
            "an aggregate in an expression, declare it first as a feature of its own."
        )
    function, column = parts[1].lower(), _unquoted(parts[2]) or None
    if function not in AGGREGATES:
        raise InputError(
            f"The {reader} calls {parts[1]}, which is no aggregate. {suggest(function, AGGREGATES)}"
        )
    if function == "count" and column in (None, "*"):
        function, column = "payments", None
    elif (function == "fraud_rate") != (column is None):
        form = (
            "fraud_rate() takes no column"
            if column
            else f"{function} needs a column, as in {function}(amount)"
        )
        raise InputError(f"In the {reader}, {form}.")
    try:
        window = parse_duration(parts[4], _FLAG)
    except InputError:
        raise InputError(
            f"The {reader} is over {parts[4].strip()}, which is no window. End it with a length from 1s to "
            "100 years, such as 30min, 36h, 7d or 4w."
        ) from None
    return Aggregate(function, column, [_unquoted(name) for name in re.findall(_NAME, parts[3])], window)


def _unquoted(name: str) -> str:
    name = name.strip()
    return name[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, name) else name


def declare(
    tx: Transactions, options: FeatureOptions, scores: Collection[str], screening: Screening
) -> Namespace:
    """The names of the data, with the declared features added in turn."""
    names = Namespace(tx, options, scores, screening)
    for reader, aggregate in parse_features(options).items():
        if column := names.column(reader.name):
            raise InputError(f"The {reader} has the name of the column {column}. Give it another.")
        feature = _of_history(names, reader, aggregate) if aggregate else names.formula(reader)
        if len(feature.leaves) > MOST_OPERANDS:
            raise InputError(f"Written out, the {reader} reads over {MOST_OPERANDS} values. Make it simpler.")
        for column in _read_as_numbers(feature):
            _check_numbers(tx, column, reader)
        names.declared[reader.name] = feature
    return names


def declared_features(
    tx: Transactions, options: FeatureOptions, scores: Collection[str] = ()
) -> list[Feature]:
    """As they are before screening, which has to know the columns that they read."""
    return (
        list(declare(tx, options, scores, Screening()).declared.values()) if listed(options.feature) else []
    )


def _of_history(names: Namespace, reader: Reader, aggregate: Aggregate) -> Feature:
    def column(name: str) -> str:
        if (found := names.find(name, reader)).function != "category":
            raise InputError(f"The {reader} can group and aggregate only columns, and {name} is a feature.")
        return found.name

    if names.tx.first is None:
        raise InputError(f"The {reader} needs times, and {names.tx.name} has none. Name them with --time.")
    key, value = tuple(dict.fromkeys(map(column, aggregate.key))), aggregate.column
    feature = Feature(reader.name, aggregate.function, value and column(value), aggregate.window, key)
    names.check(feature, reader)
    return feature


def _read_as_numbers(feature: Feature) -> Iterator[str]:
    if feature.definition.of == "number":
        yield str(feature.column)
    elif feature.function == "formula":
        readings = parsed(feature).inputs.values()
        for operand in feature.operands:
            if operand.feature.function == "category" and (operand.name, "number") in readings:
                yield operand.feature.name


def _check_numbers(tx: Transactions, column: str, reader: Reader) -> None:
    """Codes may be read as numbers, but words would make a feature of nothing but blanks."""
    if tx.rows.collect_schema()[column].is_numeric():
        return
    numbers = literal_col(column).cast(pl.String).cast(pl.Float64, strict=False).count()
    if not tx.rows.select(numbers).collect(engine="streaming").item():
        raise InputError(
            f"The {reader} reads {column} as numbers, and it holds none. Compare it with text in single "
            "quotes, or count it with distinct."
        )
