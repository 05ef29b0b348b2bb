"""The report as one page."""

from typing import Any


def page(results: dict[str, Any]) -> str:
    return ""
