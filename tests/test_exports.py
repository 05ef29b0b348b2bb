"""Ordinary exports and flags end in a run, or in a true refusal. `benchmarks/exports.py` draws many more."""

import warnings

import pytest
from exports.trial import trial

import fraudfold as ff


@pytest.mark.parametrize("seed", range(40))
def test_following_the_advice_ends_in_a_run_or_a_true_refusal(seed):
    outcome = trial(seed)
    assert not outcome.failed, outcome.story


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        (KeyError("amount"), "KeyError"),
        (ff.InputError("Something is wrong."), "no advice to follow"),
        (ff.InputError("Try `--folds 7`, or `--folds 8`."), "advice without end"),
        (ff.InputError("These data cannot support a backtest."), "untrue refusal"),
        (ff.InputError("The frame has only one class."), "untrue refusal"),
    ],
)
def test_a_product_that_lets_its_user_down_is_found_out(monkeypatch, error, fault):
    def fail(*_, **__):
        raise error

    for command in ("backtest", "evaluate", "inspect", "build_features", "study"):
        monkeypatch.setattr(ff, command, fail)
    assert fault in (trial(seed).name for seed in range(20))


def test_a_warning_is_found_out(monkeypatch):
    build = ff.build_features
    monkeypatch.setattr("exports.trial.draw_command", lambda *_: ("build_features", {}))
    monkeypatch.setattr(
        ff, "build_features", lambda *a, **k: warnings.warn("!", stacklevel=1) or build(*a, **k)
    )
    assert "noise on stderr" in (trial(seed).name for seed in range(20))
