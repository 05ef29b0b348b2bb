"""Results fit to be mailed: nothing that quotes a cell of the user's file or names a card."""

import re

from fraudfold.report.sentences import Results

# An example runs to the end of its sentence. Its quoted value is skipped whole, as it may hold full stops.
# One of a form not known here takes the rest of the message with it.
_EXAMPLE = re.compile(
    r""", such as (?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|a blank|[\d-]{10}(?=\.)).*?(?=\.(?: [A-Z\d]|$))"""
    r"|, such as .*?(?=\.?$)",
    re.DOTALL,
)


def without_cells(results: Results) -> Results:
    """A copy without example values, libraries' errors (which may quote one), or segments that are cards."""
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
    """Whether the segments are those of a compound key that the card is part of."""
    found = results["segments"]
    return bool(found) and results["data"]["roles"]["card"] in re.split(r"\+|, ", found["column"])
