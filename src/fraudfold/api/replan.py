"""Plan a saved run again, from its run.toml and the files that it names."""

from pathlib import Path

from fraudfold.api.config import BacktestConfig
from fraudfold.api.pipeline import transactions
from fraudfold.api.run_toml import read_config
from fraudfold.backtesting.explainer import Explainer
from fraudfold.backtesting.spec import BacktestRequest
from fraudfold.backtesting.study_arms import MOST_ARMS, plan_for_arms
from fraudfold.durations import parse_durations
from fraudfold.errors import InputError
from fraudfold.results.schema import RunResult


def explainer_of(folder: Path | None, result: RunResult) -> Explainer:
    """The explainer that the run had when it was made."""
    if folder is None:
        raise InputError("A copy of a run holds no transactions. Explain the original, or save it first.")
    cannot = f"Explaining a score takes fitting the run in {folder} again, but"
    settings = read_config(folder / "run.toml")
    if "source" not in settings:
        raise InputError(f"{cannot} it was made from a frame. Explain the run that ff.backtest returns.")
    try:
        arms, config = settings.pop("arms", None), BacktestConfig(**settings)
        request = BacktestRequest.check(config)
        tx = transactions(config, request.criteria.baseline)
        if result.study:
            lengths = parse_durations(arms, "--arms", most=MOST_ARMS) if arms else ()
            spec = plan_for_arms(result.study.kind, lengths, request, tx)
        else:
            spec = request.for_data(tx)
    except (InputError, TypeError) as error:
        raise InputError(f"{cannot} its run.toml no longer runs: {error.args[0]}") from error
    # A title that the user gave a model is not in run.toml, so its name may differ.
    for candidate in spec.candidates:
        if (candidate.spec.name, candidate.plain_params()) == (result.winner.model, result.winner.params):
            return Explainer(spec, candidate)
    raise InputError(f"{cannot} its run.toml no longer gives {result.selected}. Run the backtest again.")
