"""The options of reading."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from fraudfold.durations import Duration
from fraudfold.errors import InputError
from fraudfold.options import Names, Options, flag, flag_name, listed, option

SINGLE_ROLES = ("label", "card", "amount", "id", "weight", "currency", "label_time")


@dataclass(frozen=True)
class ReadOptions(Options):
    source: Any = field(
        metadata=flag("FILE...", "Transactions: files, or a folder of them.", python="Or frames.")
    )
    _: KW_ONLY
    time: Names | None = option(None, "COL", "The time, or each column that it is made of.", repeat=True)
    time_unit: str | None = option(
        None, "UNIT", "A numeric time's unit: ns, us, ms, s, min, h, d, week, month or excel."
    )
    date_order: str | None = option(None, "ORDER", "dmy, mdy or ymd, for dates such as 01/02/2024.")
    time_format: str | None = option(None, "PATTERN", "A strftime pattern, for times in an unknown form.")
    timezone: str | None = option(None, "ZONE", "The zone whose days count, if times have offsets. Else UTC.")
    label: str | None = option(None, "COL", "The label, in either file: fraud or genuine.")
    fraud_value: str | float | Sequence[str | float] | None = option(
        None, "VALUE", "A label value that means fraud. All others but blanks are then genuine.", repeat=True
    )
    card: str | None = option(None, "COL", "The card, account or customer; none to do without.")
    amount: str | None = option(None, "COL", "The amount, in one currency.")
    id: str | None = option(None, "COL", "The transaction's id. A repeated one counts once.")
    entity: Names | None = option(
        None, "COL", "A key with a history, such as the merchant; a+b joins two.", repeat=True
    )
    category: Names | None = option(None, "COL", "A column of numeric codes, not numbers.", repeat=True)
    weight: str | None = option(None, "COL", "Row weights, for an export whose genuine rows were sampled.")
    currency: str | None = option(None, "COL", "The currency of the amount.")
    labels: Any = option(None, "FILE", "Fraud reports, disputes or labels.", repeat=True, python="Or frames.")
    labels_on: Names | None = option(
        None, "COL", "The column that labels are joined on, or COL=THEIRS. It may be an account.", repeat=True
    )
    lookback: Duration | None = option(
        None, "LENGTH", "How far back the report of an account marks its payments. Default: all."
    )
    fraud_if: Names | None = option(
        None, "COND", "The rows that mean fraud, in SQL. All other payments are genuine.", repeat=True
    )
    label_time: str | None = option(None, "COL", "When each fraud was reported, in either file.")
    unknown_if: Names | None = option(
        None,
        "COND",
        "Rows whose label cannot be known, in SQL or as COL=VALUE; none keeps declined payments' labels.",
        repeat=True,
    )
    decimal: str | None = option(None, "MARK", "The decimal mark, where 1.234 could be read either way.")
    sheet: str | int | None = option(None, "NAME", "The sheet of a workbook, by name or number.")
    encoding: str | None = option(None, "NAME", "The encoding of text files, such as cp1251 or shift_jis.")
    lazy: bool | None = option(None, None, "Keep Parquet on disk. By default, above four million rows.")

    def __post_init__(self) -> None:
        for role in SINGLE_ROLES:
            if len(names := listed(getattr(self, role))) > 1:
                raise InputError(f"{flag_name(role)} takes one column, and was given {', '.join(names)}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`--decimal {self.decimal}` must be a point or a comma.")
        if self.labels is None and (self.labels_on or self.lookback):
            raise InputError("--labels-on and --lookback are about a label file. Name it with --labels.")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class ReadConfig(ReadOptions):
    scores: Names | None = option(None, None, "Columns of scores to assess, which must be finite numbers.")
