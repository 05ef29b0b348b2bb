"""Which columns `--by` may name."""

import shlex

from fraudfold.data.transactions import Transactions
from fraudfold.errors import InputError


def check_segments(tx: Transactions, name: str) -> None:
    """Refuse a column whose segments would mean nothing, or would put people's data in the report."""
    if name in tx.personal:
        cause = f"would make segments of people or single payments: {tx.personal[name]}"
    elif name == tx.roles.label or tx.kinds[name] == "time":
        cause = "does not divide rows into segments"
    else:
        return
    unfit = {*tx.personal, *tx.barred, tx.roles.label}
    others = [other for other, kind in tx.kinds.items() if kind == "category" and other not in unfit]
    other = next(iter(others), tx.roles.amount)
    instead = f", or use `--by {shlex.quote(other)}`" if other else ""
    guessed = name in tx.personal and name not in (tx.roles.card, tx.roles.id, *tx.roles.entities)
    overrule = f" If it is not personal data, add `--category {shlex.quote(name)}`." if guessed else ""
    raise InputError(f"`--by {shlex.quote(name)}` {cause}. Leave it out{instead}.{overrule}")
