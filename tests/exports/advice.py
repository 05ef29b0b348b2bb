"""What a user does with a message: take its advice, or find that the data cannot support a run."""

import re
import shlex
from typing import NamedTuple

from exports.times import DAY
from fraudfold.errors import with_flags

CANNOT = "cannot support"
_SETTING = r"`--([a-z-]+) (.*?)`(?![^\s.,:;)])"
_NUMBERS = {"folds": int, "top_k": int, "alert_cost": float, "sample": float}
_ADDED = ("include", "exclude", "unknown_if")


class Fault(Exception):
    """The product let its user down. The arguments are the kind of fault and its details."""


class Refused(Exception):
    """The data truly cannot support a run."""


class Advice(NamedTuple):
    """The `flags` that following one piece of a `message` gives, and the `settings` that it spelled out."""

    message: str
    flags: dict
    settings: tuple = ()

    def check(self, reply):
        """It may lead to another question, but not to the same one or to a refusal of its own settings."""
        if reply is None:
            return
        if _cause(reply) == _cause(self.message):
            raise Fault("advice that does not help", f"with {self.flags}: {reply}")
        if any(setting in _sentences(with_flags(reply))[0] for setting in self.settings):
            raise Fault("advice that is refused", f"with {self.flags}: {reply}")


def _sentences(message):
    return re.split(r"(?<=[.?]) ", message)


def _cause(message):
    """The message without its advice and its figures."""
    first, *rest = _sentences(with_flags(message))
    return re.sub(r"\d+", "", " ".join([first, *(each for each in rest if not _named(each))]))


def advice_in(message, flags):
    """Every change that the message proposes, whether or not it is true of the data."""
    named, first = _named(message), _sentences(message)[0]
    both = re.search(r"(?i)leave (?:it )?out (.*?), and (?:try|give) .*?`\.", message)
    # Settings side by side are one offer. Those in the cause, or that change nothing, are the user's own.
    for found in re.finditer(rf"(?:{_SETTING} ?)+", message):
        offer = _settings(found[0])
        own = found.start() < len(first) and set(offer) <= set(flags)
        if not own and any(_text(flags.get(n)) != _text(v) for n, v in offer.items()):
            spelled = tuple(with_flags(each[0]) for each in re.finditer(_SETTING, found[0]))
            kept = _without(flags, _named(both[1])) if both and found[0] in both[0] else flags
            yield Advice(message, kept | _added(offer, kept), spelled)
    if not both:
        yield from (Advice(message, _without(flags, out)) for out in _left_out(message, named, flags))
    if known := re.search(r"no such column\. (?:Choose from|Did you mean) (.*)[.?]$", message):
        meant = [name for name in known[1].split(", ") if name.startswith(_text(flags[named[0]])[0])]
        yield from (Advice(message, flags | {named[0]: name}) for name in meant)


def follow(message, flags, export, chance):
    """The flags to try next. A message that leaves nothing to try must say, truly, what the data lack."""
    if "pass the table that its read_all() gives" in message and "labels" not in flags:
        return flags | {"labels": [reader.read_all() for reader in export.labels()["labels"]]}
    for name in _named(message):
        if name in export.answers and flags.get(name) != export.answers[name]:
            return flags | {name: export.answers[name]}
    lack = stated_lack(message, flags, export)
    if choices := [each.flags for each in advice_in(message, flags) if _true(each.flags, flags, export)]:
        return chance.choice(choices)
    raise Refused(lack) if lack else Fault("no advice to follow", "see above")


def _without(flags, names):
    return {name: value for name, value in flags.items() if name not in names}


def _named(text):
    return [_keyword(flag) for flag in re.findall(r"(?<![\w-])--([a-z-]*[a-z])", text)]


def _keyword(flag):
    return "models" if flag == "model" else flag.replace("-", "_")


def _text(value):
    return [str(each) for each in (value if isinstance(value, list) else [value])]


def _settings(text):
    values = {}
    for flag, value in re.findall(_SETTING, text):
        name = _keyword(flag)
        values.setdefault(name, []).append(_NUMBERS.get(name, str)(" ".join(shlex.split(value))))
    return {name: each if len(each) > 1 else each[0] for name, each in values.items()}


def _added(offer, flags):
    kept = {
        name: _text(flags[name]) + _text(offer[name]) for name in _ADDED if name in offer and name in flags
    }
    return offer | kept


def _true(flags, before, export):
    """Nobody gives an answer about their data that they know to be wrong."""
    offer = {name: value for name, value in flags.items() if value != before.get(name)}
    if offer == {"fraud_if": f"{export.answers.get('label')} = '{export.answers.get('fraud_value')}'"}:
        return True
    about_data = (
        "time",
        "time_unit",
        "date_order",
        "decimal",
        "label",
        "label_time",
        "fraud_if",
        "labels_on",
    )
    return all(
        value == "none" or _text(value) == _text(export.answers.get(name))
        for name, value in offer.items()
        if name in about_data
    )


def _left_out(message, named, flags):
    """The sets of flags that the message says to do without."""
    if both := re.search(r"Leave it out of (--\S+ and --[a-z-]+)", message):
        yield set(_named(both[1]))
    elif re.search(r"(?i)\b(leave|drop) it\b", message):
        yield from ({name} for name in named[: 2 if "of one" in message else 1] if name in flags)
    for clause in re.findall(r"(?i)\bleave out (.*?)(?:\.\s|\.$|, or )", message):
        if out := set(_named(clause)) & set(flags):
            yield out


def stated_lack(message, flags, export):
    """The name of what the data lack, if the message says so and the export's truth agrees."""
    frauds = _known_frauds(flags, export)
    claims = {
        "no label": ("looks like a fraud label", export.labelled == "none" or not frauds),
        "no fraud": (r"only one class|never occurs|holds for no row|has no rows|is empty", not frauds),
        "no feature": ("no column that a model can use", not _has_features(flags, export)),
    }
    for lack, (words, true) in claims.items():
        if re.search(words, message):
            if not true:
                raise Fault("untrue refusal", message)
            return lack
    # No truth of the export settles this one: the user looks for a counter-example.
    return "too little fraud or time" if CANNOT in message else None


def counted_frauds(flags, export):
    """The rows that are frauds under these flags."""
    rows = [row for row in export.rows if export.reports[row]]
    if "channel" in str(flags.get("unknown_if")):
        return [row for row in rows if export.columns["channel"][row].as_py() != "moto"]
    return rows


def _known_frauds(flags, export):
    rows = counted_frauds(flags, export)
    if "lookback" in flags:
        back = int(flags["lookback"][:-1]) * DAY
        rows = [row for row in rows if export.reports[row] - export.times[row] <= back]
    return rows


def _has_features(flags, export):
    plain = {"channel", "risk_score", "trust", export.answers.get("amount")} & set(export.columns)
    return bool(plain - {flags.get("baseline"), "channel" if "unknown_if" in flags else None})
