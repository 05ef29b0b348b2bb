"""`backtest`: the main job."""

from collections.abc import Sequence
from datetime import date
from inspect import signature
from typing import Any, Literal

from fraudfold.api.result import Backtest
from fraudfold.api.running import run
from fraudfold.api.settings import Request
from fraudfold.atomic import PathLike
from fraudfold.backtesting.run import replay
from fraudfold.durations import Duration
from fraudfold.features.presets import DEFAULT_WINDOWS


def backtest(
    source: Any,
    *,
    models: Any = None,
    search: int | None = None,
    features: str | Sequence[str] = "auto",
    windows: Sequence[Duration] = DEFAULT_WINDOWS,
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    validation: Any = "prequential",
    train: Duration | None = None,
    delay: Duration | None = None,
    test: Duration | None = None,
    folds: int | None = None,
    test_start: str | date | None = None,
    as_of: str | date | None = None,
    block: Duration = "7d",
    sample: float = 0.7,
    select: str = "average_precision",
    policy: str | None = None,
    top_k: int | Sequence[int] = 100,
    alert_cost: float | None = None,
    baseline: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    train_metrics: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    cluster: Any = None,
    no_cache: bool = False,
    out: PathLike | Literal[True] | None = None,
    overwrite: bool = False,
    verbose: bool | None = None,
    **reading: Any,
) -> Backtest:
    """Replay history: select a model and threshold on one stage, and measure them on the next.

    Args:
        source: What `read` returned, or anything it takes; then its keywords are accepted here too.
        models: ``"tree max_depth=2,3"``, an estimator, a pair of either and its grid, a list of such, or a
            dict that names them. By default, a small search over ``boosted``.
        search: Try this many random settings of each model, instead of its whole grid.
        features: ``"auto"``, ``"columns"``, ``"handbook"``, or a list of names.
        windows: The lengths of the history windows.
        include: Columns to use whatever screening says.
        exclude: Columns not to use.
        validation: ``"prequential"``, ``"holdout"``, ``"repeated"``, ``"shuffled"``, or a scikit-learn
            splitter.
        train: The length of each training window, or ``"all"``. Planned from the data if None, as are
            `delay`, `test`, `folds`, `test_start` and `as_of`.
        delay: How long before silence counts as genuine.
        test: The length of each assessed window.
        folds: The number of folds in each stage.
        test_start: The start of the test stage.
        as_of: When the labels were exported.
        block: How long before deployment a reported fraud still blocks its card, or ``"off"``.
        sample: The share of each class that a ``"repeated"`` fold trains on.
        select: The metric or policy that selects the model.
        policy: How the threshold is chosen: by default `select` if that is a policy, and otherwise ``"f1"``.
        top_k: How many cards or transactions can be checked in a day.
        alert_cost: The cost of checking one alert.
        baseline: Columns with the scores that are live today.
        by: Columns whose segments get figures of their own.
        train_metrics: Also measure each model on its training rows.
        seed: The seed of all that is random.
        jobs: How many fits run at once; by default, one per core.
        cluster: The address of a Dask scheduler, or a ``distributed.Client``.
        no_cache: Neither read nor write finished fits under ``.fraudfold``.
        out: A folder to save the run to, or True for a new one.
        overwrite: Replace an earlier run in `out`.
        verbose: True prints the plan and the summary; False also hides the progress bar.
    """
    arguments = locals()
    request = Request.check({name: arguments[name] for name in DEFAULTS})
    return run("backtest", request, source, reading, request.set_up, replay)


DEFAULTS = {
    name: each.default
    for name, each in signature(backtest).parameters.items()
    if each.kind is each.KEYWORD_ONLY
}


def split_keywords(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords of `backtest`, with its defaults; and the others, which are for `read`."""
    given = {name: options.get(name, default) for name, default in DEFAULTS.items()}
    return given, {name: value for name, value in options.items() if name not in DEFAULTS}
