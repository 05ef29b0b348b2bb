"""The decisions that give a table its meaning."""

from dataclasses import dataclass, field

from fraudfold.data.parse.times import TimeFormat
from fraudfold.data.transactions import Kind, Roles

TOLERANCE = 0.02  # the share of rows that may be unreadable


@dataclass(frozen=True)
class LabelLink:
    """The columns of a label file that hold the id, the label and the report time, and its date order."""

    id: str
    label: str | None
    time: str | None
    date_order: str | None = None


@dataclass(frozen=True)
class Schema:
    """Roles, kinds and formats: all that reading decides, whether it was given or guessed.

    Attributes:
        kinds: The columns to read. Others are left out.
        compounds: The parts of each key that is made of several columns.
        unknown_if: Pairs of a column and a value.
        decisions: The columns that tell which payments were declined.
        negative_amounts: Payments are written as negative amounts, as on a statement.
        usual_decimal: The decimal mark to assume when neither `decimal` nor the table tells.
        days: The first and last day, counted from 1970, beyond which a time is far-off.
        unique_id: The id alone tells a repeat. Otherwise time, amount and card must be alike too.
    """

    roles: Roles
    kinds: dict[str, Kind]
    time_format: TimeFormat
    barred: dict[str, str] = field(default_factory=dict)
    compounds: dict[str, list[str]] = field(default_factory=dict)
    fraud_values: tuple[str, ...] = ()
    unknown_if: tuple[tuple[str, str], ...] = ()
    decisions: tuple[str, ...] = ()
    negative_amounts: bool = False
    usual_decimal: str | None = None
    # The rest holds only for the table that it was inferred from, so a saved model goes without.
    reasons: dict[str, str] = field(default_factory=dict)
    scores: tuple[str, ...] = ()
    decimal: str | None = None
    link: LabelLink | None = None
    days: tuple[int, int] | None = None
    unique_id: bool = False

    def parts(self, *names: str | None) -> list[str]:
        """The columns that these names stand for: several for a compound key, and none for None."""
        return [part for name in names if name for part in self.compounds.get(name, [name])]

    @property
    def own_label(self) -> str | None:
        """The label, unless the label file holds it."""
        return None if self.link and self.link.label else self.roles.label

    @property
    def own_label_time(self) -> str | None:
        return None if self.link and self.link.time else self.roles.label_time
