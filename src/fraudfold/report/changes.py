"""Two values of one setting, as text."""

from typing import Any

from fraudfold.report.format import first_few

_MOST_ITEMS = 8


def change_text(old: Any, new: Any) -> tuple[str, str]:
    """Of two long lists, only what the other lacks.

    >>> change_text(None, ["1d", "7d"]), change_text([*range(9)], [*range(10)])
    (('not set', '1d, 7d'), ('9 in common', '9 in common, and 9'))
    """
    long = isinstance(old, list) and isinstance(new, list) and max(len(old), len(new)) > _MOST_ITEMS
    shared = [each for each in old if each in new] if long else []

    def text(value: Any) -> str:
        if not isinstance(value, list):
            return "not set" if value is None else str(value)
        own = first_few([str(each) for each in value if each not in shared], _MOST_ITEMS)
        return ", and ".join(filter(None, [f"{len(shared):,} in common" if shared else "", own])) or "none"

    return text(old), text(new)
