"""`study`: what faster labels, more history or more frequent retraining would be worth."""

from dataclasses import replace
from functools import partial
from typing import cast, get_args

from msgspec import structs

from fraudfold.api.config import StudyConfig
from fraudfold.api.pipeline import run
from fraudfold.api.result import Backtest
from fraudfold.backtesting.run import RunOutput, run_backtest
from fraudfold.backtesting.scheduler import ExecutionContext
from fraudfold.backtesting.spec import BacktestSpec
from fraudfold.backtesting.studies import run_study
from fraudfold.backtesting.study_arms import MOST_ARMS, choose_arms, plan_for_arms
from fraudfold.durations import parse_durations
from fraudfold.errors import InputError, suggest
from fraudfold.options import keywords
from fraudfold.report.sentences import study_sentence
from fraudfold.results.schema import StudyKind


@keywords(StudyConfig)
def study(config: StudyConfig) -> Backtest:
    """Backtest, then replay the selected candidate's test stage with one length varied.

    ``"delay"`` varies how soon labels arrive, ``"train"`` the training window, and ``"retrain"`` how long a
    model stays frozen. The study's table and sentence are in ``results["study"]``.
    """
    kind, kinds = cast(StudyKind, config.kind), get_args(StudyKind)
    if kind not in kinds:
        raise InputError(f"There is no study {kind}. {suggest(str(kind), kinds)}")
    lengths = () if config.arms is None else parse_durations(config.arms, "--arms", most=MOST_ARMS)

    def work(spec: BacktestSpec, context: ExecutionContext) -> RunOutput:
        arms, output = choose_arms(kind, spec, lengths), run_backtest(spec, context)
        selected = [spec.candidate(output.result.selected)]
        spec = replace(spec, candidates=selected, criteria=output.criteria, train_metrics=False)
        found = run_study(kind, arms, spec, context, output)
        found = structs.replace(found, sentence=study_sentence(found))
        return replace(output, result=structs.replace(output.result, kind="study", study=found))

    plan = partial(plan_for_arms, kind, lengths)
    return run(f"study {kind}", replace(config, arms=lengths or None), plan, work)
