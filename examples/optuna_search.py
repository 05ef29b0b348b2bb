"""Let Optuna tune a model on the validation stage, and then backtest the winner once.

    pip install optuna
    python examples/optuna_search.py transactions.csv

No trial sees the test stage, so the winner's test figures are honest. Its validation figure is the best of
many, and so too good.
"""

import argparse

import optuna

import fraudfold as ff

MODEL = "boosted categories=native early_stopping_rounds=30"


def tune(source, trials=40, **options):
    """The study, and the backtest of its best trial. Both take the same options, and so the same folds."""
    validate = ff.validator(source, **options)

    def objective(trial):
        params = {
            "num_leaves": trial.suggest_int("num_leaves", 4, 64, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.3, log=True),
            "reg_lambda": trial.suggest_float("reg_lambda", 0.1, 100, log=True),
        }
        for folds, figure in validate.by_fold((MODEL, params)):
            trial.report(figure, folds)
            if trial.should_prune():
                raise optuna.TrialPruned
        return figure

    study = optuna.create_study(direction=validate.direction, sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=trials)
    return study, ff.backtest(source, models=(MODEL, study.best_params), **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="a file of transactions")
    parser.add_argument("--trials", type=int, default=40)
    arguments = parser.parse_args()
    print(tune(ff.read(arguments.path), arguments.trials)[1])
