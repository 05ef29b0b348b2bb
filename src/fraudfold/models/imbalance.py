"""Class imbalance: strategies for the rarity of fraud. They only ever see training rows."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fraudfold.columns import Array
from fraudfold.errors import InputError, require, suggest

IMBALANCE_PARAMS = ("fraud_weight", "keep_genuine", "resample")
SAMPLERS = {
    "smote": "over_sampling.SMOTE",
    "borderline_smote": "over_sampling.BorderlineSMOTE",
    "adasyn": "over_sampling.ADASYN",
    "random_over": "over_sampling.RandomOverSampler",
    "random_under": "under_sampling.RandomUnderSampler",
    "near_miss": "under_sampling.NearMiss",
    "smote_enn": "combine.SMOTEENN",
    "smote_tomek": "combine.SMOTETomek",
}
GENUINE_PER_FRAUD = 10
FEWEST_GENUINE, MOST_GENUINE = 40_000, 250_000


@dataclass(frozen=True)
class ImbalanceStrategy:
    """Drop genuine rows, then resample, then weight the frauds."""

    fraud_weight: float | str | None = 1
    keep_genuine: float | str | None = 1
    resample: str | None = None

    def check(self) -> None:
        """Refuse values that mean nothing."""
        weight, keep = self.fraud_weight, self.keep_genuine
        if weight not in (None, "balanced") and not _within(weight, math.inf):
            raise InputError(f"fraud_weight={weight} must be a number above 0, or balanced.")
        if keep not in (None, "auto") and not _within(keep, 1):
            raise InputError(f"keep_genuine={keep} must be a share above 0 and at most 1, or auto.")
        if self.resampled:
            self._sampler(0)

    @property
    def resampled(self) -> bool:
        return self.resample not in (None, "none")

    @property
    def draws_at_random(self) -> bool:
        """Whether it resamples without looking at the features."""
        return str(self.resample).lower().startswith("random_")

    def negative_sample_rate(self, *, frauds: int, genuine: int) -> float:
        """The chance that a genuine row is trained on, in a training window of these counts."""
        if self.keep_genuine != "auto":
            # Of a handful, a draw could leave none.
            return float(self.keep_genuine or 1) if genuine >= 20 else 1.0
        wanted = min(max(GENUINE_PER_FRAUD * frauds, FEWEST_GENUINE), max(MOST_GENUINE, frauds))
        return min(wanted / max(genuine, 1), 1.0)

    def rebalance(self, X: Array, y: Array, seed: int) -> tuple[Array, Array]:
        """Resample a matrix without blanks. Neighbours are found on standardised columns."""
        centre, scale = X.mean(axis=0, dtype=np.float64), X.std(axis=0, dtype=np.float64)
        scale[scale == 0] = 1
        resampled, y = self._sampler(seed).fit_resample((X - centre) / scale, y)
        return np.asfortranarray(resampled * scale + centre, dtype=X.dtype), y

    def weights(self, y: Array, row_weight: Array | None) -> Array | None:
        """Each row's weight in the fit, or None if all are equal."""
        if self.fraud_weight in (None, 1):
            return row_weight
        weight = np.ones(len(y)) if row_weight is None else row_weight
        balanced = self.fraud_weight == "balanced"
        factor = weight[y == 0].sum() / weight[y == 1].sum() if balanced else float(self.fraud_weight or 1)
        return np.where(y == 1, weight * factor, weight)

    def _sampler(self, seed: int) -> Any:
        name, colon, ratio = str(self.resample).lower().partition(":")
        if name not in SAMPLERS:
            raise InputError(f"resample={self.resample} is unknown. {suggest(name, SAMPLERS)}")
        if colon and not (ratio.replace(".", "", 1).isdecimal() and _within(float(ratio), 1)):
            raise InputError(
                f"resample={self.resample} needs frauds per genuine row up to 1, as in {name}:0.1."
            )
        module, kind = SAMPLERS[name].split(".")
        sampler = getattr(require("imblearn", "resample", f"imblearn.{module}"), kind)()
        seeded = {"random_state": seed} if "random_state" in sampler.get_params() else {}
        return sampler.set_params(sampling_strategy=float(ratio) if colon else "auto", **seeded)


def undo_undersampling(score: Array, rate: float) -> Array:
    """Probabilities as they would be with all genuine rows (Elkan, 2001).

    >>> float(undo_undersampling(np.array(0.5), 0.1)) == 0.1 / 1.1
    True
    """
    return score if rate == 1 else score * rate / (score * rate + (1 - score))


def _within(value: object, most: float) -> bool:
    return isinstance(value, Real) and math.isfinite(value) and 0 < float(value) <= most
