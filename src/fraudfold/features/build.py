"""Build features in independent partitions, and read any rows back from them.

A key's history needs only that key's rows, so a large source is partitioned by key and no process has to
hold all of it.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fraudfold.columns import AMOUNT, CARD, LABEL, REPORTED, ROW, TIME, Array, literal_col
from fraudfold.durations import ticks
from fraudfold.features.formulas import FeatureValues, finite
from fraudfold.features.history import KeyHistory
from fraudfold.features.key_events import KeyEvents
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.validation.folds import Positions

TABLE_ROW = "ff:table_row"  # a row's position among those that features are built for
PARTITION_ROWS = 4_000_000


@dataclass(frozen=True)
class Partition:
    """Some features, for the rows in partition `part` of `parts`. The rows' own values have no `key`."""

    spec: FeatureSpec
    key: tuple[str, ...]
    part: int = 0
    parts: int = 1

    @property
    def features(self) -> list[Feature]:
        return [leaf for leaf in self.spec.leaves if leaf.key == self.key]


def plan_partitions(spec: FeatureSpec, rows: int, *, least: int = 1) -> list[Partition]:
    """Partitions that together make the spec's features for a source of that many rows."""
    parts = max(-(-rows // PARTITION_ROWS), least)
    partitions = [Partition(spec, key, part, parts) for key in (*spec.keys, ()) for part in range(parts)]
    return [partition for partition in partitions if partition.features]


def build_partition(partition: Partition, rows: pl.LazyFrame, wanted: Positions | None) -> pl.DataFrame:
    """The partition's features for the rows whose ROW is in `wanted`, each with its TABLE_ROW there.

    They are named by signature. `rows` have a report time on every fraud. With nothing `wanted` in
    particular, they must be in time order.
    """
    own = _rows_of(partition, rows, wanted)
    position = asked = None
    if wanted is not None:
        row = own[ROW].to_numpy()
        lookup = np.full(max(row.max(initial=0), wanted.max(initial=0)) + 1, -1, dtype=np.int32)
        lookup[wanted] = np.arange(len(wanted), dtype=np.int32)
        asked = np.flatnonzero(lookup[row] >= 0)
        position = pl.Series(TABLE_ROW, lookup[row[asked]], dtype=pl.UInt32)
    if not partition.key:
        built = own.drop(ROW) if asked is None else own.drop(ROW)[asked]
    else:
        built = _history(own, partition, asked)
    return built if position is None else built.with_columns(position)


def _history(rows: pl.DataFrame, partition: Partition, asked: Array | None) -> pl.DataFrame:
    spec, columns = partition.spec, list[pl.Series]()
    events = KeyEvents(rows, partition.key, asked, spec.ties_by_id)
    past = KeyHistory(events, ticks(spec.label_delay), ticks(spec.baseline_window))
    for alike in spec.passes[partition.key]:
        windows, column = tuple(ticks(feature.window) for feature in alike), alike[0].column
        found = getattr(past, alike[0].function)(windows, *([column] if column else []))
        for feature, values in zip(alike, found, strict=True):
            built = pl.Series(feature.signature, values.astype(feature.float_type, copy=False))
            columns.append(finite(built) if column else built)
    return pl.DataFrame(columns)


def _rows_of(partition: Partition, rows: pl.LazyFrame, wanted: Positions | None) -> pl.DataFrame:
    """A stretch of rows with their own features, or all rows of some keys in time order."""
    schema = rows.collect_schema()
    if not partition.key:
        values = (feature.expression(schema).alias(feature.signature) for feature in partition.features)
        if wanted is not None and len(wanted):
            first, span = int(wanted.min()), int(np.ptp(wanted)) + 1
            start, end = (first + span * (partition.part + edge) // partition.parts for edge in (0, 1))
            rows = rows.filter(pl.col(ROW).is_between(start, end, closed="left"))
        return rows.select(ROW, *values).collect(engine="streaming")
    paired = [CARD] if any(CARD in feature.definition.inputs for feature in partition.features) else []
    named = dict.fromkeys([*(name for feature in partition.features for name in feature.columns), *paired])
    rows = rows.select(
        ROW, TIME, AMOUNT, LABEL, REPORTED, *(partition.spec.matched(n, schema[n]) for n in named)
    )
    if partition.parts > 1:
        key = pl.struct(map(literal_col, partition.key))
        rows = rows.filter(key.hash() % partition.parts == partition.part)
    own = rows.collect(engine="streaming")
    return own if wanted is None or own[TIME].is_sorted() else own.sort(TIME, ROW)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Built partitions, in memory or on disk. Each group holds some of the columns for all the positions."""

    spec: FeatureSpec
    groups: tuple[list[pl.LazyFrame], ...]

    @classmethod
    def of(cls, spec: FeatureSpec, partitions: Sequence[Partition], built: Sequence[pl.LazyFrame]) -> Self:
        """The partitions may have been built for more features than the spec's."""
        groups: dict[tuple[str, ...], list[pl.LazyFrame]] = {}
        for partition, frame in zip(partitions, built, strict=True):
            if own := Partition(spec, partition.key).features:
                columns = frame.select(TABLE_ROW, *(feature.signature for feature in own))
                groups.setdefault(partition.key, []).append(columns)
        return cls(spec, tuple(groups.values()))

    def take(self, positions: Positions) -> pl.DataFrame:
        """The features at these positions, which are distinct and rising."""
        first, last = (positions[0], positions[-1]) if len(positions) else (1, 0)
        row = pl.col(TABLE_ROW)
        chosen = row.is_between(first, last) & row.is_in(pl.Series(positions).implode())
        columns: dict[str, pl.Series] = {}
        for group in self.groups:
            # One partition at a time: a scan of them all would read far ahead, and hold much of them at once.
            frame = pl.concat([partition.filter(chosen).collect(engine="streaming") for partition in group])
            columns |= (frame if frame[TABLE_ROW].is_sorted() else frame.sort(TABLE_ROW)).to_dict()
        return FeatureValues(columns).table(self.spec)


def features_of(spec: FeatureSpec, rows: pl.LazyFrame, wanted: Positions | None = None) -> pl.DataFrame:
    """The spec's features in this process: for the `wanted` ROWs, or for all of rows in time order."""
    return values_of(spec, rows, wanted).table(spec)


def values_of(spec: FeatureSpec, rows: pl.LazyFrame, wanted: Positions | None) -> FeatureValues:
    partitions = plan_partitions(spec, 1)
    with ThreadPoolExecutor() as pool:
        built = list(pool.map(lambda partition: build_partition(partition, rows, wanted), partitions))
    if wanted is not None:
        built = [frame.sort(TABLE_ROW) for frame in built]
    return FeatureValues({column.name: column for frame in built for column in frame})
