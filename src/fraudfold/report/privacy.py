"""Results fit to be mailed: nothing that quotes a cell of the user's file or names a card."""

import re

from fraudfold.report.phrases import Results

# An example runs to the end of its sentence. The quoted value is passed over whole, as it may hold full stops.
_EXAMPLE = re.compile(
    r""", such as (?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|a blank|[\d-]{10}(?=\.)).*?(?=\.(?: [A-Z\d]|$))"""
    r"|, such as .*?(?=\.?$)",
    re.DOTALL,
)


def without_cells(results: Results) -> Results:
    """A copy without example values, libraries' error texts (which may quote one), or segments that are cards."""
    errors = sorted({each["error"] for each in results["candidates"] if each["error"]}, key=len, reverse=True)

    def cleaned(finding: Results) -> Results:
        message = finding["message"]
        for error in errors:
            message = message.replace(error, f"{error.partition(':')[0]}; results.json has the full text")
        if finding["code"] == "model_not_saved":
            message = re.sub(r"(\w+(?:Error|Exception)): .*", r"\1.", message, flags=re.DOTALL)
        return finding | {"message": _EXAMPLE.sub("", message)}

    return results | {
        "findings": [cleaned(finding) for finding in results["findings"]],
        "segments": None if segments_are_private(results) else results["segments"],
    }


def segments_are_private(results: Results) -> bool:
    """Whether the segments' values are card or transaction ids, alone or in a compound key."""
    if not results["segments"]:
        return False
    roles, column = results["data"]["roles"], results["segments"]["column"]
    return not {column, *column.split("+")}.isdisjoint({roles["card"], roles["id"]})
