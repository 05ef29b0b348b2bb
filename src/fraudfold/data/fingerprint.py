"""Hashes of transactions as they were read, by which two runs can be told to have had the same data.

They are stored, so their arithmetic must never change. Polars' own hash may with any release, so this one is
made of CRC-32, SplitMix64 and SHA-256. Rows' hashes are added up, so neither order nor batches matter.
"""

import hashlib
import json
import zlib
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudfold.columns import DECLINED, ID, LABEL, REPORTED, STAMP, Array, literal_col
from fraudfold.data.infer.outcomes import TELLS_LABEL
from fraudfold.data.transactions import Transactions

BATCH_ROWS = 100_000
_BLANK = np.uint64(2**63 - 1)  # the bits of no number and no time


class Fingerprint(NamedTuple):
    """The hash of the rows with their labels, and that of the rows alone."""

    data_hash: str
    rows_hash: str


def fingerprint(tx: Transactions) -> Fingerprint:
    """Without an id, a row's place in the file is its id, and so counts."""
    reports = {name for link in tx.schema.links for name in link.columns if name in tx.barred}
    reports |= {name for name, why in tx.barred.items() if why == TELLS_LABEL}
    labelling = {tx.roles.label, tx.roles.label_time, *reports}
    rows = [ID, STAMP, *sorted(tx.kinds.keys() - labelling - {tx.roles.id, *tx.compounds})]
    labels = [LABEL, REPORTED, DECLINED, *sorted(tx.kinds.keys() & reports - {tx.roles.label_time})]
    keys = {ID, *(name for name in (*rows, *labels) if tx.kinds.get(name) == "key")}
    sums = np.zeros(2, np.uint64)
    for batch in tx.rows.select(map(literal_col, (*rows, *labels))).collect_batches(chunk_size=BATCH_ROWS):
        of_rows, of_labels = (
            [part for n in names for part in _parts(batch[n], n in keys)] for names in (rows, labels)
        )
        alone = _row_hashes(of_rows, np.zeros(batch.height, np.uint64))
        sums += np.stack([alone, _row_hashes(of_labels, alone)]).sum(axis=1)
    stated = (json.dumps([rows, tx.size, total]).encode() for total in reversed(sums.tolist()))
    return Fingerprint(*(hashlib.sha256(each).hexdigest()[:32] for each in stated))


def _parts(column: pl.Series, is_key: bool) -> list[pl.Series]:
    """An id is the same whether the file holds it as text or as an integer, and integers hash far faster.

    They go as times, whose bits are all hashed, where a float would round them.
    """
    if not is_key:
        return [column]
    whole = column.cast(pl.Int64, strict=False)
    if column.dtype.is_signed_integer():
        return [whole.cast(pl.Datetime("us")), pl.repeat(None, len(column), dtype=pl.String, eager=True)]
    text = column.cast(pl.String)
    exact = whole.cast(pl.String).eq_missing(text)
    return [whole.set(~exact, None).cast(pl.Datetime("us")), text.set(exact, None)]


def _row_hashes(columns: list[pl.Series], hashes: Array) -> Array:
    """Each row's hash, carried on over its cells in these columns."""
    for column in (each for each in columns if each.dtype != pl.String):
        # Adding zero takes the sign off -0.
        value = column.dt.epoch("us") if column.dtype.is_temporal() else column.cast(pl.Float64)
        bits = (value.fill_null(0).to_numpy() + 0).view(np.uint64)
        hashes = _mixed(hashes ^ np.where(column.is_null(), _BLANK, bits))
    if texts := [each for each in columns if each.dtype == pl.String]:
        filled, sums = (
            pl.select(pl.any_horizontal(each.is_not_null() for each in texts)).to_series(),
            0 * hashes,
        )
        line = pl.concat_str([each.filter(filled).fill_null("\x00") for each in texts], separator="\x1f")
        lines = pl.select(line.cast(pl.Binary)).to_series().to_list()
        sums[filled.to_numpy()] = np.fromiter(map(zlib.crc32, lines), np.uint64, len(lines))
        hashes = _mixed(hashes ^ sums)
    return hashes


def _mixed(bits: Array) -> Array:
    """One step of SplitMix64 (Steele, Lea and Flood, 2014).

    >>> hex(_mixed(np.zeros(1, np.uint64))[0])
    '0xe220a8397b1dcdaf'
    """
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
