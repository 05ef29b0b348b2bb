"""Ordinary exports and flags end in a run, or in a true refusal. `benchmarks/exports.py` draws many more."""

import re
import warnings
from types import SimpleNamespace

import pyarrow as pa
import pytest
from exports.roles import wrong_roles
from exports.trial import trial

import fraudfold as ff


def fail_every_command(monkeypatch, error):
    def fail(*_, **__):
        raise error

    for command in ("backtest", "evaluate", "inspect", "build_features", "study"):
        monkeypatch.setattr(ff, command, fail)


# Rarer kinds: advice in two steps, a final window without fraud, and the like.
RARE = [5047, 5099, 10327, 10332, 20062, 20085, 20128, 20151, 20368, 20777, 20868, 20881, 20887]
RARE += [30385, 30482, 30648, 40062, 40463, 40614, 50045, 50066, 50327]
LABEL_BESIDE_ITS_DATE = 70564  # too few frauds are known for screening to see that it is the label


@pytest.mark.parametrize(
    "seed",
    [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in RARE), LABEL_BESIDE_ITS_DATE],
)
def test_following_the_advice_ends_in_a_run_or_a_true_refusal(seed):
    outcome = trial(seed)
    assert not outcome.failed, outcome.story


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        (KeyError("amount"), "KeyError"),
        (ff.InputError("Something is wrong."), "no advice to follow"),
        (ff.InputError("It does not fit. Try `--folds 7`, or `--folds 8`."), "advice that does not help"),
        (ff.InputError("The frame has only one class."), "untrue refusal"),
    ],
)
def test_a_product_that_lets_its_user_down_is_found_out(monkeypatch, error, fault):
    fail_every_command(monkeypatch, error)
    assert fault in (trial(seed).name for seed in range(20))


def test_cannot_support_is_believed_only_of_exports_with_hardly_any_fraud_or_time(monkeypatch):
    fail_every_command(monkeypatch, ff.InputError("These data cannot support a backtest in time."))
    outcomes = [trial(seed) for seed in range(8)]
    believed = [each.story for each in outcomes if each.name != "untrue refusal"]
    assert len(believed) <= 3
    for story in believed:
        days, frauds = map(int, re.search(r"(\d+) days, (\d+) frauds", story).groups())
        assert days <= 2 or frauds < 20, story


@pytest.mark.parametrize(
    ("advice", "fault"),
    [
        ("Use `--label no_such_column`.", "advice that is refused"),
        ("Try `--seed 1`, or `--folds 501`.", "advice that is refused"),
        ("Try `--folds 501`, or `--seed 1`.", "advice that is refused"),
        ("Try `--seed 2`.", "advice that does not help"),
    ],
)
def test_bad_advice_is_found_out_though_a_run_is_within_reach(monkeypatch, advice, fault):
    def ask(*args, **flags):
        if "label" not in flags and flags.get("seed") != "1":
            raise ff.InputError(f"It is unclear. {'Try `--seed 1`.' if 'seed' in flags else advice}")
        return backtest(*args, **flags | {"seed": 1})

    backtest = ff.backtest
    monkeypatch.setattr(ff, "backtest", ask)
    assert trial(37).name == fault


@pytest.mark.parametrize("role", ["time", "amount", "card"])
def test_a_role_is_judged_by_its_values(role):
    columns = {"true": [1, 1, 2, 3], "copy": [1, 1, 2, 3], "renamed": [9, 9, 8, 7], "merged": [1, 1, 2, 2]}
    table = pa.table(columns)
    export = SimpleNamespace(table=table, cards=columns["true"], answers={role: "true"})
    wrong = [name for name in columns if list(wrong_roles({role: name}, {}, export))]
    assert wrong == (["merged"] if role == "card" else ["renamed", "merged"])


def test_a_warning_is_found_out(monkeypatch):
    build = ff.build_features
    monkeypatch.setattr("exports.trial.draw_command", lambda *_: ("build_features", {}))
    monkeypatch.setattr(
        ff, "build_features", lambda *a, **k: warnings.warn("!", stacklevel=1) or build(*a, **k)
    )
    assert "noise on stderr" in (trial(seed).name for seed in range(20))
