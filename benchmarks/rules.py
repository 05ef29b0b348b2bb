"""What a hundred rules add to a backtest of the Handbook's 1.75M rows. Run `python benchmarks/rules.py`."""

import contextlib
import tempfile

from measure import DATA, best, show

import fraudfold as ff

KINDS = [
    "amount > {n} * 20",
    "amount BETWEEN {n} * 10 AND {n} * 12 AND hour < 6",
    "card_payments_1h >= 2 AND amount > {n} * 10",
    "card_payments_1d > {n} / 2 + 3",
    "card_amount_over_usual > 1.5 + {n} / 4",
    "card_mean_amount_7d > 60 + {n} * 8 AND weekend",
    "TERMINAL_ID_fraud_rate_7d > {n} / 30",
    "TERMINAL_ID_days_since_fraud < 7 + {n}",
    "TERMINAL_ID IN ({n}, {n}1, {n}22, {n}33) OR card IN ({n}, {n}7)",
    "TERMINAL_ID_cards_30d < {n} * 2 AND card_hours_since_payment < 1",
]
RULES = [kind.format(n=n) for kind in KINDS for n in range(1, 11)]


def main():
    """The fits come from the cache on both sides, so that their noise does not hide the difference."""
    tx = ff.read(DATA / "handbook/transactions.parquet")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        without, ruled = (
            best(lambda rule=rule: ff.backtest(tx, rule=rule, alert_cost=5, verbose=False).report())
            for rule in (None, RULES)
        )
        show("Backtest and report, fits cached", without)
        show(f"What {len(RULES)} rules add", ruled - without)
        show(
            "evaluate, with those rules alone", best(lambda: ff.evaluate(tx, rule=RULES).report(), repeats=1)
        )


if __name__ == "__main__":
    main()
