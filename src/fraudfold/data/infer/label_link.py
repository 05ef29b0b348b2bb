"""Which columns of a label file hold the id, the label and the report time."""

from collections.abc import Sequence
from typing import NamedTuple

from fraudfold.data.infer import label_role, rules
from fraudfold.data.infer.profile import Profile, profile
from fraudfold.data.infer.rules import Guess, IdName, Rule
from fraudfold.data.labels.join import whole_ids
from fraudfold.data.parse import ids
from fraudfold.data.schema import LabelLink
from fraudfold.data.transactions import Roles
from fraudfold.errors import InputError
from fraudfold.io.raw_table import RawTable


class _Pair(NamedTuple):
    """An id of the transactions and a column of the label file."""

    own: str
    theirs: str
    alike: bool
    named: IdName
    telling: bool


_LINKS: list[Rule[_Pair]] = [
    Rule("the same telling name", lambda p: p.alike and p.telling, lambda p: p.named),
    Rule("named as the transaction's id and no more", lambda p: p.named == IdName.TRANSACTION_ID),
    Rule("the same name, that of an id", lambda p: p.alike and p.named),
    Rule("named id and no more", lambda p: p.named == IdName.ID),
    Rule("the same name", lambda p: p.alike),
    Rule("named as some id", lambda p: p.named, lambda p: p.named),
]


def find_link(table: RawTable, own: Sequence[str], file: RawTable, least: int = 0) -> tuple[str, str]:
    """The id column of the transactions, and the column of the label file that holds the same ids.

    Values decide, since a list of disputes often has an id of its own: `least` must match, or else half.
    Names break ties: two counters match whatever they count.
    """
    if not own:
        raise InputError(
            f"{file.name} is joined on the transaction's id, and {table.name} shows none. Name it with --id."
        )

    def pair(name: str, column: Profile) -> _Pair:
        alike = column.name.casefold() == name.casefold() or column.words == Profile(table, name).words
        named = rules.id_name(column)
        return _Pair(name, column.name, alike, named, named > IdName.OTHER_ID and column.words != {"id"})

    pairs = [pair(name, column) for name in own for column in profile(file).values()]
    pairs = rules.ranked(pairs, [*_LINKS, Rule("the only column", lambda _: len(file.columns) == 1)])[:12]
    if not pairs:
        raise InputError(
            f"{file.name} has no column of transaction ids: it has {', '.join(file.columns)}. "
            f"Give that column the name it has in {table.name} ({own[0]}), or name it with --id."
        )
    whole_ids(table, pairs[0].own)
    for name, theirs, *_ in pairs if len(pairs) > 1 else []:
        key = ids.key(table, name).value
        listed = file.distinct(ids.key(file, theirs).value).cast(table.dtype(key), strict=False)
        if table.count(key.is_in(listed.implode())) >= (least or max(1, min(listed.len(), table.size) / 2)):
            return name, theirs
    return pairs[0].own, pairs[0].theirs


def report_time(theirs: Sequence[Profile], own_times: Sequence[str]) -> Guess:
    """The report time: named as one, or else the only time that is not the transaction's own."""
    if (named := label_role.label_time(theirs)).names:
        return named
    taken = {name.casefold() for name in own_times}
    times = [c.name for c in time_columns(theirs) if "tx" not in c.words and c.name.casefold() not in taken]
    return Guess((times[0],), "it is the only time in the label file") if len(times) == 1 else named


def time_columns(columns: Sequence[Profile]) -> list[Profile]:
    return [c for c in columns if c.shape == "time" or (c.words & {"time", "date", "created"} and c.is_unix)]


def saved_link(table: RawTable, file: RawTable, saved: Roles, pattern: str | None) -> LabelLink:
    """A saved model's names where the file has them. It may have been trained without such a file."""
    if saved.id is None or saved.id not in table.columns:
        lack = f"{table.name} has no column {saved.id}" if saved.id else "the model was trained without one"
        raise InputError(
            f"--labels is joined on the transaction's id, and {lack}. Put the labels in the history itself."
        )
    _, key = find_link(table, [saved.id], file, least=1)
    others = [column for name, column in profile(file, pattern).items() if name != key]
    time = file.find(saved.label_time) or label_role.label_time(others).name
    label = file.find(saved.label) or label_role.label([c for c in others if c.name != time]).name
    return LabelLink(key, label, time)
