"""What candidates asked for and their fits could not have, as findings."""

from collections.abc import Sequence

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.findings import Finding, FindingType

TARGET_ENCODED = FindingType(
    "categories_encoded",
    "A model that asks for [native categories](models.md#native-categories) could not be given them",
    "{names} got each category as a number for its fraud rate, not as a category, because {reason}.",
    "Remove what stands in the way, or accept it by giving the model categories=target.",
    level="note",
)
NOT_STOPPED = FindingType(
    "not_stopped_early",
    "A model that asks for [early stopping](models.md#early-stopping) was fitted for all its rounds",
    "{names} ran for all its rounds instead of stopping early, in at least one fit, because {reason}.",
    "Set its number of rounds yourself or, if frauds were too few, lengthen --train.",
)


class Unmet:
    """Gathers the fits' reasons, so that a search has one finding for each."""

    def __init__(self) -> None:
        self._names: dict[tuple[FindingType, str], dict[str, None]] = {}

    def add(self, name: str, fits: Sequence[FitResult]) -> None:
        for fit in fits:
            for kind, reason in ((TARGET_ENCODED, fit.not_native), (NOT_STOPPED, fit.not_stopped)):
                if reason:
                    self._names.setdefault((kind, reason), {})[name] = None

    def findings(self) -> list[Finding]:
        return [
            kind(names=f"{first} (like {len(more):,} more)" if more else first, reason=reason)
            for (kind, reason), (first, *more) in self._names.items()
        ]
