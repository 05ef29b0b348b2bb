"""Whether what a default run states comes true, in worlds whose final labels and next month are known.

Run `python benchmarks/truth.py [--seeds N] [--first N] [WORLD ...]`. It prints the table in docs/metrics.md,
and fails where intervals hold under 90% of the time, false verdicts pass 7%, a world is refused, or, with
steady fraud, alerts a day are off by a factor of 1.5 in over one run of ten.
"""

import sys
from pathlib import Path

import driver
import numpy as np

import fraudfold as ff

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import deployment
from worlds import WORLDS

HEADINGS = ["World", "Refused", "Model: intervals hold", "The worst of them", "Alerts within 1.5×"]
HEADINGS += ["Scores: intervals hold", "False verdicts", "Reported within the delay", "Shuffling adds"]


def trial(name, seed):
    """What came true of one backtest, and of the evaluations of an equal, a worse and a useless score."""
    world = WORLDS[name]
    try:
        run, true = deployment.deploy(world, seed, jobs=1)
        twin, true_of_twin = deployment.evaluate(world, seed, "twin", ["live"])
        worse, _ = deployment.evaluate(world, seed, "challenger", ["live"])
        useless, _ = deployment.evaluate(world, seed, "useless")
    except ff.InputError as error:
        print(f"{name}, seed {seed}: {error}", file=sys.stderr)
        return None
    pairs = ((run, "ideal"), (twin, "live"), (worse, "live"), (useless, "random"))
    return {
        "model": deployment.held(run, true),
        "scores": deployment.held(twin, true_of_twin),
        "alerts": deployment.alert_ratio(run, true) <= 1.5,
        "false": [deployment.verdict(*pair) == "better" for pair in pairs],
        "reported": deployment.reported_within_delay(world, seed, run),
        "shuffled": deployment.shuffled_gain(run),
    }


def coverage(trials, kind):
    return {f: np.mean([t[kind][f] for t in trials if f in t[kind]]) for f in deployment.FIGURES}


def summary(name, outcomes):
    """A row of the table, and whether it meets the targets."""
    trials = [each for each in outcomes if each]
    by_figure = coverage(trials, "model")
    model, scores = (np.mean(list(coverage(trials, kind).values())) for kind in ("model", "scores"))
    alerts, reported, shuffled = (
        np.mean([t[key] for t in trials]) for key in ("alerts", "reported", "shuffled")
    )
    false, worst = np.mean([t["false"] for t in trials], axis=0).max(), min(by_figure, key=by_figure.get)
    cells = [
        name,
        len(outcomes) - len(trials),
        f"{model:.0%}",
        f"{by_figure[worst]:.0%} ({worst.replace('_', ' ')})",
    ]
    cells += [*(f"{share:.0%}" for share in (alerts, scores, false, reported)), f"{shuffled:+.3f}"]
    steady = WORLDS[name].growth == 1
    met = min(model, scores) >= 0.9 and false <= 0.07 and (alerts >= 0.9 or not steady)
    # The worst of twelve figures is allowed two standard errors of luck.
    lowest = min(by_figure[worst], *coverage(trials, "scores").values())
    met = (
        met and lowest >= 0.9 - 2 * (0.09 / len(trials)) ** 0.5 and reported >= 0.75 and abs(shuffled) < 0.03
    )
    yield name, cells, met and len(trials) == len(outcomes)


if __name__ == "__main__":
    driver.main(__doc__, HEADINGS, trial, summary, worlds=list(WORLDS), seeds=40)
