"""Whether the columns that were taken for the time, the amount and the card hold the right values."""


def wrong_roles(roles, flags, export):
    """The roles that were guessed, and wrongly. A role that was left empty is no guess."""
    for role in ("time", "amount", "card"):
        if role in flags or not roles.get(role):
            continue
        found, true = _values(roles[role], export), export.answers.get(role)
        if role == "card":
            right = _groups_cards(found, export.cards, exactly=bool(true))
        else:
            right = true and found == _values(true, export)
        if not right:
            yield role


def _values(names, export):
    names = [names] if isinstance(names, str) else sorted(names)
    return list(zip(*(export.table[name].to_pylist() for name in names), strict=True))


def _groups_cards(keys, cards, *, exactly):
    """A key never splits a card. It may join some, as a holder's name does, only for want of a better."""
    pairs = len(set(zip(keys, cards, strict=True)))
    return pairs == len(set(cards)) and (not exactly or pairs == len(set(keys)))
