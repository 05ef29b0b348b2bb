"""The fits that have been done so far, by fold and candidate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fraudfold.backtesting.fit_task import FitResult
from fraudfold.backtesting.scheduler import FitRequest, FitScheduler
from fraudfold.models.candidates import Candidate


class FoldFits:
    """`requests` say what each fold's fits are to give. Folds go by their place there, validation first."""

    def __init__(self, scheduler: FitScheduler, requests: Sequence[FitRequest]) -> None:
        self._scheduler, self._requests = scheduler, requests
        self._done: list[dict[str, FitResult]] = [{} for _ in requests]

    def fit(self, candidates: Iterable[Candidate], places: Sequence[int] | None = None) -> None:
        """Do those that are missing, on all folds unless `places` says which."""
        candidates, places, requests = self.sound(candidates), places or range(len(self._done)), []
        for at in places:
            missing = [each for each in candidates if each.name not in self._done[at]]
            # Only a lone candidate is sure to be selected, and so to need its importances.
            permute = self._requests[at].permute and len(candidates) == 1
            requests.append(replace(self._requests[at], candidates=missing, permute=permute))
        for at, found in zip(places, self._scheduler.fit(requests, "Fitting models"), strict=True):
            self._done[at] |= found

    def of(self, candidate: Candidate, places: Sequence[int] | None = None) -> list[FitResult]:
        done = self._done if places is None else [self._done[at] for at in places]
        return [fits[candidate.name] for fits in done if candidate.name in fits]

    def error(self, candidate: Candidate) -> str | None:
        return next((fit.error for fit in self.of(candidate) if fit.error), None)

    def sound(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Those that have not failed."""
        return [each for each in candidates if not self.error(each)]
