"""The one way between typed results and JSON."""

import json
from typing import Any, TypeVar

import msgspec

from fraudfold.findings import Finding

Result = TypeVar("Result", bound=msgspec.Struct)

# Results stored before findings had a `redacted` form may quote a cell under these codes.
_QUOTING = {
    *("repeated_ids", "mangled_ids", "not_numbers", "unmatched_reports", "unreadable_labels"),
    *("unusable_report_times", "declined_payments", "candidate_failed", "model_not_saved"),
}


def to_json(result: msgspec.Struct | Finding | dict[str, Any]) -> dict[str, Any]:
    """Plain values: times as text, NumPy's numbers as Python's, and NaN and infinity as None."""
    plain = msgspec.to_builtins(result, enc_hook=lambda number: number.tolist())
    for finding in plain.get("findings", ()):
        if finding.get("redacted") is None:
            finding.pop("redacted", None)
    return json.loads(json.dumps(plain), parse_constant=lambda _: None)


def from_json(stored: dict[str, Any], kind: type[Result]) -> Result:
    """The types of any results that this or an earlier release stored."""
    general = {"redacted": "The text may quote the data, so it is only in results.json."}
    findings = [general | each if each["code"] in _QUOTING else each for each in stored.get("findings", ())]
    return msgspec.convert(stored | {"findings": findings}, kind)


def as_stored(result: Result) -> Result:
    """The result as it would be read back, with None for all that is undefined."""
    return msgspec.convert(to_json(result), type(result))
