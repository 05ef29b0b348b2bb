"""What a user does with a message: take its advice, or find that the data cannot support a run."""

import re
import shlex
from datetime import datetime
from itertools import takewhile

from exports.times import DAY

_SETTING = r"`--([a-z-]+) (.*?)`(?![^\s.,:;)])"
_NUMBERS = {"folds": int, "top_k": int, "alert_cost": float, "sample": float}
_ADDED = ("include", "exclude", "unknown_if")


class Fault(Exception):
    """The product let its user down. The arguments are the kind of fault and its details."""


class Refused(Exception):
    """The data truly cannot support a run."""


def follow(message, flags, export, chance):
    """The flags to try next. A message that leaves nothing to try must say, truly, what the data lack."""
    named = _named(message)
    for name in named:
        if name in export.answers and flags.get(name) != export.answers[name]:
            return flags | {name: export.answers[name]}
    lack = stated_lack(message, flags, export)

    # Settings side by side are one offer. Those that change nothing are the user's own, quoted.
    offers = [_settings(found[0]) for found in re.finditer(rf"(?:{_SETTING} ?)+", message)]
    offers = [offer for offer in offers if any(_text(flags.get(n)) != _text(v) for n, v in offer.items())]
    choices = [flags | _added(offer, flags) for offer in offers if _true(offer, export)]
    choices += [{n: v for n, v in flags.items() if n not in out} for out in _left_out(message, named, flags)]
    if known := re.search(r"no such column\. (?:Choose from|Did you mean) (.*)[.?]$", message):
        meant = [name for name in known[1].split(", ") if name.startswith(_text(flags[named[0]])[0])]
        choices += [flags | {named[0]: name} for name in meant]
    if choices:
        return chance.choice(choices)
    raise Refused(lack) if lack else Fault("no advice to follow", "see above")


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


def _true(offer, export):
    """Nobody gives an answer about their data that they know to be wrong."""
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
    if re.search(r"(?i)\b(leave|drop) it\b", message):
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
        "too little fraud or time": ("cannot support", not _plainly_enough(frauds, flags, export)),
    }
    for lack, (words, true) in claims.items():
        if re.search(words, message):
            if not true:
                raise Fault("untrue refusal", message)
            return lack
    return None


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


def _plainly_enough(frauds, flags, export):
    """Whether at some moment 20 frauds are known, and 10 on other cards are still to come."""
    if flags.get("validation") == "shuffled":
        return len(frauds) >= 20 and "as_of" not in flags
    if "time" not in export.answers:
        return False
    times, spare = export.times, 2 * max(export.spelling.grain, DAY)
    end = times[-1]
    if "as_of" in flags:
        origin = times[0] - datetime(1970, 1, 1) if not export.spelling.dated else 0 * DAY
        end = min(end, datetime.fromisoformat(flags["as_of"]) + origin)
    timed = "label_time" in export.answers
    known = {row: (export.reports[row] if timed else times[row]) + spare for row in frauds}
    known = dict(takewhile(lambda item: item[1] < end, sorted(known.items(), key=lambda item: item[1])))
    if len(known) < 20:
        return False
    moment = list(known.values())[19]
    blocked = {export.cards[row] for row in frauds if times[row] < moment}
    return len({export.cards[row] for row in known if times[row] > moment} - blocked) >= 10
