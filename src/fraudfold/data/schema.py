"""The decisions that give a table its meaning."""

from dataclasses import dataclass, field

from fraudfold.data.parse.times import TimeFormat
from fraudfold.data.transactions import Kind, Roles
from fraudfold.durations import DAY

TOLERANCE = 0.02  # the share of rows that may be unreadable
LATEST_DISPUTE = 1_100 * DAY  # no scheme allows one this long after the payment

Condition = str | tuple[str, str]  # SQL, or a column and a value


@dataclass(frozen=True)
class LabelLink:
    """How one label file is read.

    Attributes:
        own, theirs: The columns of the transactions and of the file that hold the same ids.
        by_key: Those are ids of cards or accounts, and each stands for many payments.
        label, time: The file's columns of labels and of report times.
        fraud_if: With any of these, the rows that meet none are no reports of fraud.
        columns: All that it has, by which a saved model knows a file of this layout again.
    """

    own: str
    theirs: str
    by_key: bool
    label: str | None
    time: str | None
    fraud_if: tuple[Condition, ...] = ()
    unknown_if: tuple[Condition, ...] = ()
    date_order: str | None = None
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelFileOptions:
    """What the user said of label files, as written. It holds for those of a saved model's history too."""

    on: tuple[str, ...] = ()
    fraud_if: tuple[str, ...] = ()
    unknown_if: tuple[str, ...] = ()
    lookback: str | None = None


@dataclass(frozen=True)
class Schema:
    """Roles, kinds and formats: all that reading decides, whether it was given or guessed.

    Attributes:
        kinds: The columns to read. Others are left out.
        compounds: The parts of each key that is made of several columns.
        fraud_if, unknown_if: Conditions on the transactions' own columns.
        named_labels: The columns that the user named as the label, with None for `--label none`.
        label_guessed: The user named neither a label nor a condition for fraud.
        decisions: The columns that tell which payments were declined.
        negative_amounts: Payments are written as negative amounts, as on a statement.
        usual_decimal: The decimal mark to assume when neither `decimal` nor the table tells.
        date_orders: Those of other columns of dates, where they are not the time's own.
        days: The first and last day, counted from 1970, beyond which a time is far-off.
        links: One for each label file.
        undated_key: The key by which frauds are listed with no report times.
        unique_id: The id alone tells a repeat. Otherwise time, amount and card must be alike too.
        any_stretch: The rows are read for a saved model, and a label file need have none of them.
        personal: The columns that identify people or single transactions, with the evidence.
    """

    roles: Roles
    kinds: dict[str, Kind]
    time_format: TimeFormat
    barred: dict[str, str] = field(default_factory=dict)
    compounds: dict[str, list[str]] = field(default_factory=dict)
    fraud_values: tuple[str, ...] = ()
    fraud_if: tuple[Condition, ...] = ()
    unknown_if: tuple[Condition, ...] = ()
    label_files: LabelFileOptions = LabelFileOptions()
    named_labels: tuple[str | None, ...] = ()
    label_guessed: bool = False
    decisions: tuple[str, ...] = ()
    negative_amounts: bool = False
    usual_decimal: str | None = None
    date_orders: dict[str, str] = field(default_factory=dict)
    links: tuple[LabelLink, ...] = ()
    # The rest holds only for the table that it was inferred from, so a saved model goes without.
    reasons: dict[str, str] = field(default_factory=dict)
    scores: tuple[str, ...] = ()
    decimal: str | None = None
    undated_key: str | None = None
    days: tuple[int, int] | None = None
    unique_id: bool = False
    personal: dict[str, str] = field(default_factory=dict)
    any_stretch: bool = False

    def parts(self, *names: str | None) -> list[str]:
        """The columns that these names stand for: several for a compound key, and none for None."""
        return [part for name in names if name for part in self.compounds.get(name, [name])]

    @property
    def own_label(self) -> str | None:
        """The label, unless a label file holds it."""
        return None if self.roles.label in [link.label for link in self.links] else self.roles.label

    @property
    def own_label_time(self) -> str | None:
        return None if self.roles.label_time in [link.time for link in self.links] else self.roles.label_time
