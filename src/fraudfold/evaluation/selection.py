"""Select a candidate, on validation alone."""

import math
from collections.abc import Sequence

from fraudfold.errors import InputError
from fraudfold.evaluation.criteria import Criteria
from fraudfold.evaluation.measure import Evaluated
from fraudfold.results.schema import Selection
from fraudfold.validation.folds import Stage


def select(candidates: Sequence[Evaluated], criteria: Criteria) -> Evaluated:
    """The best on validation, of those that keep the policy's bound if any do. The first wins a tie."""
    if not criteria.selects:
        return candidates[0]
    winner = best(candidates, criteria, "validation")
    if math.isnan(winner.selection_score["validation"]):
        raise InputError(
            f"{criteria.select} is undefined on the validation stage. Select by another metric, as in "
            "`--select average_precision`, or lengthen --test."
        )
    return winner


def runners_up(candidates: Sequence[Evaluated], selected: Evaluated, criteria: Criteria) -> list[Evaluated]:
    """The other candidates, best on validation first."""
    others = (each for each in candidates if each is not selected)
    return sorted(others, key=lambda each: -criteria.sort_key(each.selection_score["validation"]))


def hindsight(candidates: Sequence[Evaluated], selected: Evaluated, criteria: Criteria) -> Selection:
    """What it cost not to know the test stage when selecting."""
    winner, own = best([selected, *candidates], criteria, "test"), selected.selection_score
    cost = abs(winner.selection_score["test"] - own["test"])
    scores = own["validation"], own["test"]
    return Selection(criteria.select, criteria.metric, *scores, winner.name, cost, criteria.selects)


def best(candidates: Sequence[Evaluated], criteria: Criteria, stage: Stage) -> Evaluated:
    return max(candidates, key=lambda c: (c.within_bound, criteria.sort_key(c.selection_score[stage])))
