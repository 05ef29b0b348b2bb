"""The column of the transactions and the column of a label file that hold the same ids."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import polars as pl

from fraudfold.conditions import setting
from fraudfold.data.infer import rules
from fraudfold.data.infer.profile import FEW, Profile
from fraudfold.data.infer.rules import HOLDERS, IdName, Rule
from fraudfold.data.labels.join import whole_ids
from fraudfold.data.parse import ids
from fraudfold.errors import InputError

_SHARED = 1.25  # payments for each listed value, above which it names an account and not a payment
_OF_OTHERS = {*HOLDERS, "merchant", "destination", "device", "contact"}


class Join(NamedTuple):
    """With `by_key`, the ids are those of cards or accounts, and each stands for many payments."""

    own: str
    theirs: str
    by_key: bool


class _Pair(NamedTuple):
    own: Profile
    theirs: Profile

    @property
    def alike(self) -> bool:
        same = self.own.name.casefold() == self.theirs.name.casefold()
        return same or (bool(self.own.words) and self.own.words == self.theirs.words)

    @property
    def named(self) -> IdName:
        of_payment = self.theirs.words >= {"tx", "id"}
        return rules.id_name(self.theirs) or (IdName.OTHER_TRANSACTION_ID if of_payment else IdName.NONE)

    @property
    def shared(self) -> pl.Series:
        """The values that both have."""
        table, key = self.own.table, ids.key(self.own.table, self.own.name).value
        return table.distinct(
            key, key.is_in(_listed(self.theirs).cast(table.dtype(key), strict=False).implode())
        )


_BY_NAME: list[Rule[_Pair]] = [
    Rule(
        "the same name, that of a payment's id",
        lambda p: p.alike and "tx" in p.theirs.words,
        lambda p: p.named,
    ),
    Rule("named as the transaction's id and no more", lambda p: p.named == IdName.TRANSACTION_ID),
    Rule("the same name, that of an id", lambda p: p.alike and p.named),
    Rule("named id and no more", lambda p: p.named == IdName.ID),
    Rule("the same name", lambda p: p.alike),
    Rule("named as some id", lambda p: p.named, lambda p: p.named),
    Rule("the only column", lambda p: len(p.theirs.table.columns) == 1),
]


def find_join(own: Sequence[Profile], theirs: Sequence[Profile], id: str | None, time: Sequence[str]) -> Join:
    """Values decide, since a list of disputes has ids of its own. A list of accounts is a question.

    `id` is the transaction's id, if the user named it.
    """
    table, file = own[0].table, theirs[0].table
    likely = {c.name: c for name in (id, *rules.ids(own)) for c in own if c.name == name}
    others = [c for c in own if c.name not in likely and rules.could_be_key(c) and not _measures(c)]
    single = [c for c in others if c.mean_duplicates < 3 and not c.words & _OF_OTHERS]
    # An account's number may well be some payment's number too.
    of_payments = [c for c in theirs if c.name == id or not (c.numeric and c.words & _OF_OTHERS)]
    named = _named([*likely.values(), *(c for c in single if file.find(c.name))], of_payments)
    found = _matching(named, [*likely.values(), *single], of_payments)
    if not found and not any("tx" in pair.theirs.words for pair in named):
        repeated = [
            c
            for c in (*likely.values(), *others)
            if c.mean_duplicates and (c.distinct > FEW or c.words & _OF_OTHERS)
        ]
        found = _matching([pair for pair in _named(repeated, theirs) if pair.alike], repeated, theirs)
    if not (found := found or next(iter(named), None)):
        raise InputError(
            f"{file.name} has no column of transaction ids: none of {', '.join(list(file.columns)[:20])} has "
            f"the values of a column of {table.name}. Export an id in both files, or name the two columns "
            "with --labels-on."
        )
    if (join := _joined(found, time)).by_key:
        on = join.own if join.own == join.theirs else f"{join.own}={join.theirs}"
        raise InputError(
            f"{file.name} lists values of {join.own}, which different transactions share. If it is a list of "
            f"accounts, add {setting('--labels-on', on)} to mark their payments as fraud."
        )
    return join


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
        [Profile(table, name)]
        if name
        else sorted(filter(rules.could_be_key, own), key=rules.id_name, reverse=True)
    )
    others = [column for column in theirs if their_name in (None, column.name)]
    found = _matching(_named(ours, others), ours, others)
    return found and _joined(found, time)


def _named(own: Sequence[Profile], theirs: Sequence[Profile]) -> list[_Pair]:
    """The pairs that names suggest, best first."""
    fit = [column for column in theirs if column.shape == "empty" or rules.could_be_key(column)]
    return rules.ranked([_Pair(column, other) for column in own for other in fit], _BY_NAME)


def _matching(named: list[_Pair], own: Sequence[Profile], theirs: Sequence[Profile]) -> _Pair | None:
    """The first pair whose values mostly match, `named` ones first.

    A label file may cover far more time than the transactions. Then some will do, if no chance explains it.
    """
    fit = [c for c in theirs if rules.could_be_key(c) and not _measures(c) and c.distinct > c.filled / 10]
    pairs = named + [pair for column in own for other in fit if (pair := _Pair(column, other)) not in named]
    serial = [pair for pair in pairs if _counts_itself(pair)]
    pairs = [pair for pair in pairs if pair not in serial]
    partly = (pair for pair in pairs if (pair in named or not pair.theirs.numeric) and pair.shared.len())
    return next(chain(filter(_mostly_match, pairs), partly, filter(_mostly_match, serial)), None)


def _mostly_match(pair: _Pair) -> bool:
    return pair.shared.len() >= max(1, min(_listed(pair.theirs).len(), pair.own.table.size) / 2)


def _measures(column: Profile) -> bool:
    return (
        column.numeric
        and "id" not in column.words
        and bool(column.words & {"amount", "value", "measure", "code", "result"})
    )


def _counts_itself(pair: _Pair) -> bool:
    """A short file's own serial numbers match those of the transactions, and mean nothing."""
    numbers = _listed(pair.theirs).cast(pl.Int64, strict=False).drop_nulls().to_numpy()
    return 5 <= len(numbers) < pair.own.table.size / 2 and numbers.max() - numbers.min() < 1.2 * len(numbers)


def _listed(column: Profile) -> pl.Series:
    return column.table.distinct(ids.key(column.table, column.name).value)


def _joined(pair: _Pair, time: Sequence[str]) -> Join:
    table, key = pair.own.table, whole_ids(pair.own.table, pair.own.name)
    listed = key.is_in(pair.shared.implode())
    # Overlapping exports repeat a payment, but at the same time.
    payment = pl.concat_str(key, *(table.text(name).fill_null("") for name in time), separator=" ")
    payments = table.distinct(payment, listed).len() if time else table.count(listed)
    of_account = pair.own.words & _OF_OTHERS and not rules.id_name(pair.own) and payments > pair.shared.len()
    return Join(pair.own.name, pair.theirs.name, bool(of_account) or payments > _SHARED * pair.shared.len())
