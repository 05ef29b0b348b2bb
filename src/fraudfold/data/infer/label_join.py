"""The column of the transactions and the column of a label file that hold the same ids.

Values decide, since a list of disputes has ids of its own. But any small number matches a counter, so there
names must.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import polars as pl

from fraudfold.conditions import setting
from fraudfold.data.infer import rules
from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.infer.rules import KEYS, UNITS, IdName
from fraudfold.data.labels.join import whole_ids
from fraudfold.data.parse import ids
from fraudfold.errors import InputError
from fraudfold.io.raw_table import RawTable, memoised

_NO_ID = UNITS | {"amount", "value", "measure", "code", "result"}
_SHARED = 1.25  # payments for each listed value, above which it names an account and not a payment
_GENERIC, _NAMED = 2, 3  # the `support` of a plain "id", and that from which names alone will do


class Join(NamedTuple):
    """With `by_key`, the ids are those of cards or accounts, and each stands for many payments."""

    own: str
    theirs: str
    by_key: bool

    def flag(self) -> str:
        return setting("--labels-on", self.own if self.own == self.theirs else f"{self.own}={self.theirs}")


@dataclass(frozen=True)
class _Pair:
    own: Profile
    theirs: Profile

    @property
    def support(self) -> int:
        """How strongly names say that the two hold the same."""
        own, theirs, named = self.own.words, self.theirs.words, rules.id_name(self.theirs)
        same, alike = self.own.name.casefold() == self.theirs.name.casefold(), own and own == theirs
        if (same or alike) and theirs != {"id"}:
            return _NAMED + 1 + same
        if rules.id_name(self.own) and (named == IdName.TRANSACTION_ID or theirs >= {"tx", "id"}):
            return _NAMED + (named == IdName.TRANSACTION_ID)
        return (
            _GENERIC
            if alike or named == IdName.ID
            else int(bool(named) or len(self.theirs.table.columns) == 1)
        )

    @cached_property
    def listed(self) -> pl.Series:
        return _values(self.theirs.table, self.theirs.name)

    @cached_property
    def shared(self) -> pl.Series:
        found = _present(self.own.table, self.own.name, self.theirs.table)
        return found.filter(found.is_in(self.listed.implode()))

    @property
    def mostly_match(self) -> bool:
        return self.shared.len() >= max(1, min(self.listed.len(), self.own.table.size) / 2)

    @property
    def evident(self) -> bool:
        """Names say so, or more values match than numbers in that range would by chance."""
        if not self.shared.len() or self.support >= _NAMED or not self.own.numeric:
            return bool(self.shared.len())
        if self.support == _GENERIC and self.shared.len() > self.own.table.size / 2:
            return True
        own, theirs = (each.cast(pl.Float64, strict=False) for each in (self.own.values, self.listed))
        low, high = float(own.quantile(0) or 0), float(own.quantile(1) or 0)
        density = self.own.table.size / (1 + self.own.mean_duplicates) / (high - low + 1)
        return self.shared.len() > 1 + 3 * density * theirs.is_between(low, high).arg_true().len()

    @property
    def serial(self) -> bool:
        """They run on with hardly a gap, as a file's own serial numbers do."""
        numbers = self.listed.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
        return len(numbers) >= 5 and numbers.max() - numbers.min() < 1.2 * len(numbers)


def find_join(own: Sequence[Profile], theirs: Sequence[Profile], id: str | None, time: Sequence[str]) -> Join:
    """A join on the payment if there is one, and else on an account. `id` is the one that the user named."""
    table, file = own[0].table, theirs[0].table
    likely = list({c.name: c for name in (id, *rules.ids(own)) for c in own if c.name == name}.values())
    named = _pairs(likely, theirs)
    if found := next((pair for pair in named if pair.support >= _NAMED and pair.mostly_match), None):
        return _joined(found, time)
    others = [c for c in own if c not in likely and _could_be_id(c)]
    single = [c for c in others if c.mean_duplicates < 3 and not c.words & KEYS]
    found = _evident(_pairs(likely + single, theirs)) or _by_numbers(named or _pairs(single, theirs), time)
    if not found and not any(pair.support >= _NAMED and "tx" in pair.theirs.words for pair in named):
        repeated = _pairs(
            [
                c
                for c in others
                if c not in single and (c.distinct > FEW or c.words & KEYS or file.find(c.name))
            ],
            theirs,
        )
        found = _evident(repeated) or _by_numbers([pair for pair in repeated if pair.support], time)
    if not (found := found or _last_resort(named) or next((pair for pair in named if pair.support), None)):
        raise InputError(
            f"{file.name} has no column of transaction ids: none of {', '.join(list(file.columns)[:20])} has "
            f"the values of a column of {table.name}. Export an id in both files, or name the two columns "
            "with --labels-on."
        )
    return _joined(found, time)


def given_join(
    text: str, own: Sequence[Profile], theirs: Sequence[Profile], time: Sequence[str]
) -> Join | None:
    """What COL or COL=THEIRS means for this file, if anything. A lone name may be that in either file."""
    table, file = own[0].table, theirs[0].table
    left, _, right = (text, "", "") if table.find(text) or file.find(text) else text.partition("=")
    name, their_name = table.find(left), file.find(right or left)
    if name and their_name:
        return _joined(_Pair(Profile(table, name), Profile(file, their_name)), time)
    if right or not (name or their_name):
        return None
    ours = (
        [Profile(table, name)] if name else sorted(filter(_could_be_id, own), key=rules.id_name, reverse=True)
    )
    pairs = _pairs(ours, [column for column in theirs if their_name in (None, column.name)])
    found = _evident(pairs) or _by_numbers(pairs, time) or _last_resort(pairs)
    return _joined(found, time) if found else None


def _could_be_id(column: Profile) -> bool:
    measures = column.numeric and "id" not in column.words and column.words & _NO_ID
    return rules.could_be_key(column) and not measures


def _pairs(own: Sequence[Profile], theirs: Sequence[Profile]) -> list[_Pair]:
    """Best supported first. A number that is named as another column or as an account is no payment's id."""

    def possible(pair: _Pair) -> bool:
        ours, other = pair.own, pair.theirs
        if pair.support > _NAMED + 1 or other.shape == "empty":
            return True
        namesake = other.words != {"id"} and ours.table.find(other.name)
        misnamed = other.numeric and (namesake or (other.words & KEYS and ours.mean_duplicates < 1))
        return _could_be_id(other) and not misnamed and other.distinct > other.filled / 20

    pairs = filter(possible, (_Pair(column, other) for column in own for other in theirs))
    return sorted(pairs, key=lambda pair: -pair.support)


def _evident(pairs: Sequence[_Pair]) -> _Pair | None:
    """A label file may cover far more time than the transactions, so some matches will do."""
    evident = [pair for pair in pairs if pair.evident]
    return next((pair for pair in evident if pair.mostly_match), next(iter(evident), None))


def _by_numbers(pairs: Sequence[_Pair], time: Sequence[str]) -> _Pair | None:
    """Of numbers that could match by chance: the only ones that do."""
    matching = [pair for pair in pairs if pair.mostly_match and not pair.serial]
    if len({pair.theirs.name for pair in matching}) > 1:
        first, second = next((a, b) for a in matching for b in matching if a.theirs is not b.theirs)
        one, other = _joined(first, time), _joined(second, time)
        raise InputError(
            f"The numbers in both {one.theirs} and {other.theirs} of {first.theirs.table.name} match "
            f"transactions. Say which are their ids: {one.flag()} or {other.flag()}"
        )
    return next(iter(matching), None)


def _last_resort(pairs: Sequence[_Pair]) -> _Pair | None:
    """A plain id of which some match, as in a file for more months; or else numbers that run on."""
    partly = (pair for pair in pairs if pair.support >= _GENERIC and not pair.serial and pair.shared.len())
    return next(chain(partly, (pair for pair in pairs if pair.mostly_match)), None)


def _values(table: RawTable, name: str) -> pl.Series:
    return table.distinct(ids.key(table, name).value.cast(pl.String))


@memoised
def _present(table: RawTable, name: str, file: RawTable) -> pl.Series:
    """The values of a column that occur anywhere in the file, found in one pass."""
    key, listed = ids.key(table, name).value, pl.concat(_values(file, each) for each in file.columns)
    return table.distinct(key, key.is_in(listed.cast(table.dtype(key), strict=False).implode())).cast(
        pl.String
    )


def _joined(pair: _Pair, time: Sequence[str]) -> Join:
    table, key = pair.own.table, whole_ids(pair.own.table, pair.own.name)
    listed = key.is_in(pair.shared.cast(table.dtype(key)).implode())
    # Overlapping exports repeat a payment, but at the same time.
    payment = pl.concat_str(key, *(table.text(name).fill_null("") for name in time), separator=" ")
    payments = table.distinct(payment, listed).len() if time else table.count(listed)
    most = 1 if pair.own.words & KEYS else _SHARED
    return Join(pair.own.name, pair.theirs.name, payments > most * pair.shared.len())
