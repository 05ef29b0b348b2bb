"""Every flag, once. A flag's name here is the library keyword that it sets; the library has the defaults."""

from dataclasses import dataclass
from typing import Any, get_origin


@dataclass(frozen=True)
class Flag:
    metavar: str
    help: str
    type: Any = str
    spelling: str | None = None

    @property
    def repeatable(self) -> bool:
        return get_origin(self.type) is list


def _switch(help: str) -> Flag:
    return Flag("", help, bool)


Flags = dict[str, Flag]

LABELS: Flags = {"labels": Flag("FILE", "A file of fraud reports or labels, joined on the id.")}
SHEET: Flags = {"sheet": Flag("NAME", "The sheet of a workbook, by name or number.")}
READING: Flags = {
    "time": Flag("COL", "The time. Repeat it where date and time are separate columns.", list[str]),
    "time_unit": Flag("UNIT", "The unit of a numeric time: ms, s, min, h or d."),
    "date_order": Flag("ORDER", "dmy or mdy, where dates such as 01/02/2024 fit both."),
    "timezone": Flag("ZONE", "The zone whose days count, for times with offsets. Default: UTC."),
    "label": Flag("COL", "The label: fraud or genuine."),
    "fraud_value": Flag("VALUE", "A label value that means fraud. Repeatable.", list[str]),
    "card": Flag("COL", "The card, account or customer; none to do without."),
    "amount": Flag("COL", "The amount, in one currency."),
    "id": Flag("COL", "The transaction's id."),
    "entity": Flag(
        "COL", "A key with a history, such as the merchant; a+b joins two. Repeatable.", list[str]
    ),
    "category": Flag("COL", "A column of numeric codes to treat as categories. Repeatable.", list[str]),
    "weight": Flag("COL", "Row weights, for an export whose genuine rows were sampled."),
    "currency": Flag("COL", "The currency of the amount."),
    **LABELS,
    "label_time": Flag("COL", "When each fraud was reported, in either file."),
    "unknown_if": Flag(
        "COL=VALUE",
        "Rows whose label cannot be known. Repeatable. none keeps declined payments' labels.",
        list[str],
    ),
    "decimal": Flag("MARK", "The decimal mark, where 1.234 could be read either way."),
    **SHEET,
}
TIMING: Flags = {
    "delay": Flag(
        "LENGTH", "How long before silence counts as genuine. Default: measured from reports, or 7d."
    ),
    "as_of": Flag("TIME", "When the labels were exported. Default: the newest report or transaction."),
}
WINDOWS: Flags = {
    **TIMING,
    "test": Flag("LENGTH", "Each assessed window. Default: 7d, or longer where fraud is scarce."),
    "folds": Flag("N", "Folds in each stage. Default: 4, or as many as fit.", int),
    "test_start": Flag("TIME", "The start of the test stage. Default: as late as mature labels allow."),
    "block": Flag(
        "LENGTH", "How long a reported fraud blocks its card, or off. Default: 7d; off for evaluate."
    ),
}
PLAN: Flags = {
    "train": Flag("LENGTH", "Each training window, or all. Default: the longest that fits, up to 26w."),
    **WINDOWS,
    "validation": Flag("KIND", "prequential (default), holdout, repeated or shuffled."),
    "sample": Flag("SHARE", "The share of each class that a repeated fold trains on. Default: 0.7.", float),
}
FEATURES: Flags = {
    "features": Flag("SET", "auto (default), columns, handbook, or names separated by commas."),
    "windows": Flag("LENGTHS", "The history windows. Default: 1d,7d,30d."),
    "include": Flag("COL", "Use this column whatever screening says. Repeatable.", list[str]),
    "exclude": Flag("COL", "Do not use this column. Repeatable.", list[str]),
}
SEARCH: Flags = {
    "models": Flag(
        "SPEC",
        'A model and its grid, as in "tree max_depth=2,3,4": boosted, tree, logistic, forest, lightgbm or '
        "xgboost. Repeatable.",
        list[str],
        "--model",
    ),
    "search": Flag("N", "Try N random settings of each model, instead of its whole grid.", int),
    "train_metrics": _switch("Also measure on the training rows, to show overfitting."),
}
SEED: Flags = {"seed": Flag("N", "The seed of all that is random. Default: 0.", int)}
JUDGING: Flags = {
    "select": Flag("METRIC", "The metric or policy that selects the model. Default: average_precision."),
    "policy": Flag(
        "POLICY", "f1 (default), fbeta:2, precision:0.8, recall:0.8, fpr:0.01, alerts:100 or savings."
    ),
    "top_k": Flag("K", "Cards or transactions checked in a day. Default: 100. Repeatable.", list[int]),
    "alert_cost": Flag("AMOUNT", "The cost of checking one alert.", float),
    "baseline": Flag("COL", "The score that is live today, to compare with. Repeatable.", list[str]),
    "by": Flag("COL", "Also give the figures for each segment of this column. Repeatable.", list[str]),
    **SEED,
}
OUTPUT: Flags = {
    "out": Flag("DIR", "The run's folder. Default: a new one under fraudfold-runs."),
    "overwrite": _switch("Replace an earlier run in --out."),
}
RUNNING: Flags = {
    "jobs": Flag("N", "Fits at once. Default: one per core.", int),
    "cluster": Flag("ADDRESS", "A Dask scheduler to run on, as in tcp://host:8786."),
    "no_cache": _switch("Neither read nor write finished fits under .fraudfold."),
    **OUTPUT,
}
BACKTEST: Flags = READING | PLAN | FEATURES | SEARCH | JUDGING
SCORES: Flags = {
    "score": Flag("COL", "A column of scores, higher meaning more suspect. Repeat it to compare.", list[str])
}
ARMS: Flags = {
    "arms": Flag("LENGTHS", "The lengths to compare, as in 1d,7d,14d. Default: a spread of those that fit.")
}
TABLE: Flags = {"out": Flag("FILE", "Where to write: .csv, .tsv, either with .gz, or .parquet.")}
SCORING: Flags = {
    "history": Flag("FILE", "Earlier transactions, with their labels where known. Repeatable.", list[str]),
    **LABELS,
    "top_k": Flag("K", "Write each day's queue of K cards, with reasons, instead of every row.", int),
    "threshold": Flag("SCORE", "Alert from this score, instead of the saved threshold.", float),
    **SHEET,
    **TABLE,
}
SIMULATION: Flags = {
    "cards": Flag("N", "Cards. Default: 5000.", int),
    "terminals": Flag("N", "Terminals. Default: 10000.", int),
    "days": Flag("N", "Days. Default: 183.", int),
    "start": Flag("DATE", "The first day. Default: 2018-04-01."),
    "report_delay": Flag("LENGTH", "Add report times, with this median delay."),
    "final_labels": _switch("Also label the frauds whose reports fall after the last day."),
    **SEED,
}
