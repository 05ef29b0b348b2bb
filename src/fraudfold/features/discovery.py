"""Find the proposed features that tell more about fraud than the fixed ones do."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import islice

import numpy as np
import polars as pl
from msgspec import structs

from fraudfold.columns import AMOUNT, ID, INPUT_COLUMNS, LABEL, ROW, TIME, Array, in_order, literal_col
from fraudfold.data.transactions import Transactions
from fraudfold.features.admission import leak_in, sources
from fraudfold.features.build import features_of
from fraudfold.features.forward_selection import ForwardSelection
from fraudfold.features.proposals import between_keys, cents, within
from fraudfold.features.screening import Screening
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.validation.label_timing import LabelTiming, labels_as_of

MOST_FOUND, MOST_COLUMNS = 32, 20
MOST_ROWS, ROWS_PER_CLASS, FEWEST_PER_CLASS = 300_000, 20_000, 30
_OWNER = "ff:owner"


def discover(
    tx: Transactions,
    fixed: FeatureSpec,
    screening: Screening,
    windows: Sequence[timedelta],
    timing: LabelTiming,
    moment: datetime,
) -> list[Feature]:
    """Going by the rows that are mature at that moment, with their labels as known then.

    The first round pairs the card with other columns. The second tries a third column with the best pair.
    """
    keys = [key for (key,) in fixed.keys]
    if not keys:
        return []
    rows = _known_rows(tx, fixed, keys[0], timing, moment)
    sample = _sample(rows, moment)
    label, wanted = sample[LABEL].to_numpy(), sample[ROW].to_numpy()
    if np.bincount(label, minlength=2).min() < FEWEST_PER_CLASS:
        return []
    time = sample[TIME].to_physical().to_numpy()
    selection = ForwardSelection(label, time > np.median(time[label == 1]))

    def binned(features: Iterable[Feature]) -> dict[Feature, Array]:
        spec = structs.replace(fixed, features=tuple(features))
        return dict(
            zip(spec.features, map(selection.bins, features_of(spec, rows.lazy(), wanted)), strict=True)
        )

    taken = {*tx.kinds, *fixed.names}

    def new(features: Iterable[Feature]) -> list[Feature]:
        usable = (
            f for f in features if not (sources(tx, f) & screening.excluded or leak_in(tx, f, sampled=False))
        )
        named = {feature.name: feature for feature in usable if feature.name not in taken}
        taken.update(named)
        return list(named.values())

    has = binned(fixed.features)
    gain = dict(zip(has, selection.start_from([*has.values()]), strict=True))
    categories, numbers = (_leading(tx, gain, kind) for kind in ("category", "number"))
    # The fixed features set the amount against the usual one, so here only its exact value matters.
    amount = [tx.roles.amount] if tx.roles.amount else []
    levels = [*keys, *categories, *amount]
    first = [*between_keys(keys, categories, windows), *within((keys[0],), levels, numbers, windows[-1])]
    pool = binned(new([*first, *map(cents, amount)]))
    found = list(islice(selection.picks(pool), MOST_FOUND // 2))
    if pair := next((feature.key for feature in found if len(feature.key) == 2), None):
        pool |= binned(new(within(pair, levels, numbers, windows[-1])))
    rest = {feature: bins for feature, bins in pool.items() if feature not in found}
    return found + list(islice(selection.picks(rest), MOST_FOUND - len(found)))


def _leading(tx: Transactions, gain: dict[Feature, float], kind: str) -> list[str]:
    """The file's own columns of that kind that gained most, the amount and personal ones apart."""
    own = (f for f in gain if f.function == kind and f.column not in (tx.roles.amount, *tx.personal))
    return [str(f.column) for f in sorted(own, key=lambda f: -gain[f])[:MOST_COLUMNS]]


def _known_rows(
    tx: Transactions, fixed: FeatureSpec, key: str, timing: LabelTiming, moment: datetime
) -> pl.DataFrame:
    """The mature rows in time order.

    Where there are very many, the key's values are dealt into lots, and only the lot with most fraud is read.
    A key with few values makes uneven lots, so the oldest rows of a large one are left out too.
    """
    owner = pl.coalesce(literal_col(key).cast(pl.String), pl.col(TIME).to_physical().cast(pl.String)).hash()
    rows = timing.apply(tx.rows).filter(pl.col(TIME) < moment - timing.lag)
    step = rows.select(pl.len()).collect(engine="streaming").item() // MOST_ROWS + 1
    rows = rows.select(ROW, ID, *INPUT_COLUMNS, *map(literal_col, fixed.columns), owner.alias(_OWNER))
    if step > 1:
        lot = pl.col(_OWNER) % step
        frauds = rows.filter(labels_as_of(moment) == 1).select(lot.mode().min()).collect(engine="streaming")
        rows = rows.filter(lot == (frauds.item() or 0))
        rows = rows.filter(pl.col(TIME) >= pl.col(TIME).top_k(2 * MOST_ROWS).min())
    return in_order(rows.collect(engine="streaming"))


def _sample(rows: pl.DataFrame, moment: datetime) -> pl.DataFrame:
    """Some labelled rows of each class, drawn by content so that the order of the file has no say."""
    labelled = rows.filter(pl.col(LABEL).is_not_null()).select(
        ROW, TIME, AMOUNT, _OWNER, labels_as_of(moment)
    )
    step = (pl.len().over(LABEL) // ROWS_PER_CLASS + 1).cast(pl.UInt64)
    return labelled.filter(pl.struct(TIME, AMOUNT, _OWNER).hash() % step == 0)
