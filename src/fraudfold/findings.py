"""What a run wants its reader to know before trusting it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """One observation. Each code has an entry in docs/findings.md.

    A warning is a reason to doubt the figures; a note states something that was done or assumed.
    """

    code: str
    message: str
    remedy: str
    level: Literal["warning", "note"] = "warning"
