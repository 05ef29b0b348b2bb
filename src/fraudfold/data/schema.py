"""The decisions that give a table its meaning."""

from dataclasses import dataclass, field

from fraudfold.data.parse.times import TimeFormat
from fraudfold.data.transactions import Kind, Roles
from fraudfold.findings import Finding

TOLERANCE = 0.02  # the share of rows that may be unreadable


@dataclass
class Schema:
    """Roles, kinds and spellings: given, guessed, or taken from a saved model. Reading completes it.

    Attributes:
        kinds: The columns to read. Others are left out.
        compounds: The parts of each key that is made of several columns.
        unknown_if: Pairs of a column and a value.
        decisions: The columns that tell which payments were declined.
        usual_decimal: The decimal mark to assume when neither the user nor the table tells.
        settled: The layout is that of a saved model, so the data may not revise it.
    """

    roles: Roles
    kinds: dict[str, Kind]
    spelling: TimeFormat
    reasons: dict[str, str] = field(default_factory=dict)
    barred: dict[str, str] = field(default_factory=dict)
    compounds: dict[str, list[str]] = field(default_factory=dict)
    fraud_values: tuple[str, ...] = ()
    unknown_if: tuple[tuple[str, str], ...] = ()
    decisions: tuple[str, ...] = ()
    scores: tuple[str, ...] = ()
    decimal: str | None = None
    usual_decimal: str | None = None
    settled: bool = False
    findings: list[Finding] = field(default_factory=list)

    @property
    def key_parts(self) -> list[str]:
        """The columns that make up the id, the card and the entities."""
        names = filter(None, (self.roles.id, self.roles.card, *self.roles.entities))
        return [part for name in names for part in self.compounds.get(name, [name])]
