"""Turn scores into probabilities without changing their order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fraudfold.errors import InputError
from fraudfold.metrics.counting import SortedScores
from fraudfold.metrics.inputs import Column, Floats, Rows, finite

_FRAUDS_PER_PIECE = 10
_MOST_PIECES = 12
_BINS = 300
_LEAST_RISE = 1e-3  # in log odds, per piece: keeps the map strictly increasing where the data say flat
_STIFFNESS = 1.0  # precision of the prior on the change in log slope from one piece to the next
_TAIL = 0.25  # beyond the data there is little evidence, so the log odds creep on by this per e-fold


@dataclass(frozen=True)
class Calibrator:
    """A strictly increasing map from scores to probabilities. Call it on scores.

    The log odds of fraud run straight from knot to knot, on an axis that spreads the scores out: their own
    log odds, softened at 0 and 1 by `shape`, or else the asinh of their distance from a centre, in widths.
    """

    axis: str
    shape: tuple[float, ...]
    knots: tuple[float, ...]
    log_odds: tuple[float, ...]

    def __call__(self, score: Column) -> Floats:
        """The probability of fraud at each score."""
        place = self._place(finite(np.atleast_1d(score), "score"))
        beyond = place - np.clip(place, self.knots[0], self.knots[-1])
        return _sigmoid(np.interp(place, self.knots, self.log_odds) + _TAIL * np.arcsinh(beyond))

    def moved(self, score: float, to: float) -> "Calibrator":
        """The map for a fit on a shifted scale, whose score `to` means what `score` did."""
        if score == to:
            return self
        old, new = self._place(np.array([score, to]))
        return replace(self, knots=tuple(float(knot + new - old) for knot in self.knots))

    def _place(self, score: Floats) -> Floats:
        if self.axis == "asinh":
            centre, width = self.shape
            with np.errstate(over="ignore"):
                return np.arcsinh(np.clip((score - centre) / width, -1e300, 1e300))
        low, high = self.shape
        inside = np.clip(score, 0.0, 1.0)
        return np.log(inside + low) - np.log(1 - inside + high) + np.arcsinh(score - inside)

    def to_dict(self) -> dict[str, Any]:
        """The calibrator as plain JSON values."""
        return {name: value if name == "axis" else list(value) for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Calibrator":
        """The calibrator that `to_dict` stored."""
        try:
            axis = stored["axis"]
            shape, knots, log_odds = (finite(stored[name], name) for name in ("shape", "knots", "log_odds"))
        except (KeyError, TypeError) as error:
            raise InputError(f"This is not a stored calibrator: it lacks {error}.") from None
        scaled = len(shape) == 2 and shape[1] > 0 and (axis == "asinh" or (axis == "logit" and shape[0] > 0))
        rising = (np.diff(knots) > 0).all() and (np.diff(log_odds) > 0).all()
        if not (scaled and rising and len(knots) == len(log_odds) > 0):
            raise InputError("This stored calibrator is damaged: it is not an increasing map. Fit it again.")
        return cls(axis, tuple(shape.tolist()), tuple(knots.tolist()), tuple(log_odds.tolist()))


def fit_calibrator(y: Column, score: Column, *, weight: Column = None) -> Calibrator:
    """Fit a strictly increasing map from scores on any scale to the probability of fraud.

    With few frauds it is close to Platt scaling. With more it bends where the data ask for it. Fit it on rows
    that the model was not trained on.
    """
    rows = Rows.check(y, weight)
    ranked = SortedScores(rows, finite(score, "score"))
    frauds = len(ranked.fraud_scores)
    if not 0 < frauds < len(rows):
        raise InputError(
            f"Calibration needs frauds and genuine rows, but {frauds:,} of {len(rows):,} rows are frauds."
        )
    axis = _axis(ranked.scores)
    middles, fraud, genuine = _bins(ranked)
    # Evidence is counted in frauds seen, whatever unit the weights are in.
    fraud, genuine = (mass * frauds / fraud.sum() for mass in (fraud, genuine))
    # Platt's softened labels keep a perfect separation from becoming certainty.
    target = fraud * (frauds + 1) / (frauds + 2) + genuine / (genuine.sum() + 2)
    knots = _knots(axis, ranked)
    log_odds = _fit(knots, axis._place(middles), target, fraud + genuine)
    return replace(axis, knots=tuple(knots.tolist()), log_odds=tuple(log_odds.tolist()))


def _sigmoid(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0.0, -log_odds))


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    return ordered[(shares * (len(ordered) - 1)).round().astype(np.intp)]


def _axis(ordered: Floats) -> Calibrator:
    """A calibrator with no knots yet, on the axis that suits these sorted scores."""
    if ordered[0] >= 0 and ordered[-1] <= 1:
        # Exact 0s and 1s go a short step beyond the nearest score between them.
        inner = ordered[np.searchsorted(ordered, 0.0, "right") : np.searchsorted(ordered, 1.0)]
        gaps = (inner[0], 1 - inner[-1]) if len(inner) else (0.5, 0.5)
        return Calibrator("logit", tuple(max(float(gap) / 2, 1e-300) for gap in gaps), (), ())
    low, centre, high = _quantiles(ordered, np.array([0.05, 0.5, 0.95])).tolist()
    return Calibrator("asinh", (centre, high - low or float(ordered[-1] - ordered[0]) or 1.0), (), ())


def _bins(ranked: SortedScores) -> tuple[Floats, Floats, Floats]:
    """Narrow bins of scores: each one's middle score, weight of frauds and weight of genuine rows."""
    even = np.linspace(0, 1, _BINS)
    tail = np.geomspace(1 / len(ranked.scores), 1, _BINS)
    among_all = _quantiles(ranked.scores, np.r_[even, tail, 1 - tail])
    edges = np.union1d(_quantiles(ranked.fraud_scores, even), among_all)
    # A value that many rows share gets a bin to itself.
    edges = np.union1d(edges, np.nextafter(edges, np.inf))
    starts, counts = np.searchsorted(ranked.scores, edges), ranked.at(edges)
    filled = np.diff(starts) > 0
    middles = ranked.scores[((starts[:-1] + starts[1:]) // 2)[filled]]
    return middles, -np.diff(counts.tp)[filled], -np.diff(counts.fp)[filled]


def _knots(axis: Calibrator, ranked: SortedScores) -> Floats:
    """Knots at both ends, through the bulk, and between them where each piece holds as many frauds."""
    pieces = min(max(len(ranked.fraud_scores) // _FRAUDS_PER_PIECE, 2), _MOST_PIECES)
    among_frauds = _quantiles(ranked.fraud_scores, np.linspace(0, 1, pieces + 1)[1:-1])
    among_all = _quantiles(ranked.scores, np.array([0, 0.5, 0.9, 1]))
    return np.unique(axis._place(np.concatenate([among_frauds, among_all])))


def _fit(knots: Floats, place: Floats, target: Floats, mass: Floats) -> Floats:
    """The log odds at each knot, by penalised Fisher scoring on the logarithm of each piece's rise."""
    base = np.log(target.sum() / (mass - target).sum())
    if len(knots) == 1:
        return np.array([base])
    widths = np.diff(knots)
    ramps = np.clip((place[:, None] - knots[:-1]) / widths, 0.0, 1.0)
    # The prior is centred on one straight line, which is Platt scaling, and says little about its slope.
    straight = np.r_[base, np.log(widths / widths.sum())]
    bends = np.diff(np.eye(len(knots))[1:], axis=0)
    prior = _STIFFNESS * bends.T @ bends
    prior[1:, 1:] += 0.05 / len(widths) ** 2

    def predict(params: Floats) -> Floats:
        return params[0] + (ramps * (np.exp(params[1:]) + _LEAST_RISE)).sum(axis=1)

    def loss(params: Floats) -> float:
        odds, away = predict(params), params - straight
        return float((mass * np.logaddexp(0.0, odds) - target * odds).sum() + away @ prior @ away / 2)

    params = straight
    for _ in range(200):
        chance = _sigmoid(predict(params))
        effect = np.column_stack([np.ones(len(place)), ramps * np.exp(params[1:])])
        # einsum keeps these sums away from BLAS, whose rounding can vary with its number of threads.
        slope = np.einsum("i,ij->j", mass * chance - target, effect) + prior @ (params - straight)
        curvature = np.einsum("ij,ik->jk", effect * (mass * chance * (1 - chance))[:, None], effect) + prior
        step = np.linalg.solve(curvature + 1e-9 * np.eye(len(params)), slope)
        step /= max(1.0, np.abs(step).max() / 2)
        before = loss(params)
        while (after := loss(params - step)) > before and np.abs(step).max() > 1e-12:
            step /= 2
        params = params - step
        if before - after < 1e-9:
            break
    return params[0] + np.r_[0.0, np.cumsum(np.exp(params[1:]) + _LEAST_RISE)]
