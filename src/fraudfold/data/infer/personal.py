"""Which columns identify people. They become keys, which can have a history and are never stored."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fraudfold.data.infer.profile import Profile
from fraudfold.data.infer.rules import WHEN
from fraudfold.data.parse.ids import MANGLED, compound, spelled
from fraudfold.data.schema import Schema
from fraudfold.data.shared_levels import shared_levels
from fraudfold.data.vocabulary import meanings
from fraudfold.findings import Finding, FindingType
from fraudfold.io.raw_table import RawTable

PERSONAL_COLUMNS = FindingType(
    "personal_columns",
    "Columns that [identify people](columns.md#personal-data) are read as keys",
    "These columns seem to identify people, so no model holds their values unless asked to: {columns}.",
    "To use each person's past payments, name the column with --entity. If one is not personal data, name "
    "it with --category, or with --include if it is a quantity.",
    "note",
)
PERSONAL_CATEGORY = FindingType(
    "personal_category",
    "A column asked for by name seems to [identify people](columns.md#personal-data)",
    "{name} is treated as ordinary data, as asked, but seems to identify people: {reason}. The saved model "
    "and fraudfold's working files may hold its values.",
    "If it is personal data, use only each person's past payments, which stores none of its values: give it "
    "to --entity instead.",
)

CARD_NUMBERS = "it holds card numbers"
_FEWEST_LEVELS = 10  # with fewer, a column sorts people into groups
_BEYOND_A_HOUSEHOLD = 5  # cards
_SHAPES = {
    "email addresses": r"[^\s@]@[^\s@]+\.\pL{2}",
    "IBANs": r"(?i)^[a-z]{2}[0-9]{2}(?: ?[a-z0-9]){4}(?: ?[0-9]){4}(?: ?[a-z0-9]){3,22}$",
    "phone numbers": r"^\+[0-9]{1,3}[ (-][0-9 ().-]{7,}$",
    "masked card numbers": r"^[0-9 -]*[*xX•][*xX• -]{3,}[0-9]{4}$",
    "street addresses": r"(?i)^[0-9]+\w?,? .*\b(?:street|st|road|rd|avenue|ave|lane|drive|way|apt|rue)\b"
    r"|\pL [0-9]+\w?, [0-9]{4,5} \pL"
    r"|(?:stra(?:ß|ss)e|str\.|weg|gasse|straat|\b(?:calle|rua|avenida|via) \D+) [0-9]",
}
_FULL_NAME = r"^(?:[0-9]+ )?\p{Lu}[\pL.'’-]*,?(?: \pL[\pL.'’-]*){0,2} \p{Lu}[\pL.'’-]*$"
_COMMON_NAMES = """james john robert michael william david richard joseph thomas daniel paul mark peter george
    mary patricia jennifer linda elizabeth susan sarah karen emma olivia alice laura julia anna ana maria
    hans klaus stefan andreas lukas jan jean pierre marie sophie camille jose josé juan carlos luis antonio
    pedro joão marco giuseppe ivan olga mohammed muhammad ahmed ali fatima wei priya raj
    smith johnson williams brown jones miller davis wilson taylor müller schmidt schneider martin dubois
    garcia garcía rodriguez martinez lopez silva santos rossi wang li chen kim nguyen singh kumar patel"""

# Words of column names, as `meanings` gives them.
_PERSON_WORDS = """card account customer contact address name holder owner person personal passenger surname
    fullname forename vorname nachname inhaber prenom titulaire apellido titular nome street passport ssn"""
_QUALIFIER_WORDS = "id full given family middle legal billing bill ship aside home second other line 1 2"
_THING_WORDS = """merchant product item sku article model brand plan issuer company business carrier
    version browser os city town state county description descriptor job domain"""
_PERSON, _QUALIFIERS, _THINGS = (set(w.split()) for w in (_PERSON_WORDS, _QUALIFIER_WORDS, _THING_WORDS))
_QUANTITY_WORDS = """amount value measure milli second minute income salary revenue turnover spend
    volume cents bytes duration saldo solde einkommen gehalt revenu salaire ingresos salario renda"""
_STAFF_WORDS = """agent analyst reviewer approver assignee employee staff clerk cashier teller manager advisor
    rep salesperson courier driver mitarbeiter bearbeiter sachbearbeiter conseiller agente empleado"""
_QUANTITIES, _STAFF = set(_QUANTITY_WORDS.split()), set(_STAFF_WORDS.split())
# Words as written that mean a measure or a value, yet suit an id too, as in previous_value or tax.
_VAGUE = {"prior", "previous", "prev", "past", "history", "first", "last", "tax", "value", "wert", "valor"}


def mark_personal(table: RawTable, schema: Schema, categories: Sequence[str]) -> tuple[Schema, list[Finding]]:
    """Note each column that identifies people, with the evidence, unless the user calls it a category."""
    roles = schema.roles
    known = {roles.card: "it is the card", roles.id: "it is the transaction's id"}
    plain = {*known, *roles.time, roles.label, roles.amount, roles.weight, roles.currency, *schema.scores}
    columns = [
        Profile(next(each for each in (table, *table.labels) if name in each.columns), name)
        for name, kind in schema.kinds.items()
        if name not in plain and kind != "time" and name not in schema.compounds
    ]
    columns = [each for each in columns if schema.kinds[each.name] != "number" or _long_numbers(each)]
    found = _identifiers(table, schema, columns)
    overruled = [name for name in map(table.find, categories) if name in found]
    findings = [PERSONAL_CATEGORY(name=name, reason=found.pop(name)) for name in dict.fromkeys(overruled)]
    keys = [name for name in found if name in table.columns and schema.kinds[name] in ("number", "category")]
    if keys:
        findings.append(PERSONAL_COLUMNS(columns="; ".join(f"{name}, as {found[name]}" for name in keys)))
    found |= {name: why for name, why in known.items() if name}
    for name, parts in schema.compounds.items():
        if name not in found and (part := next((part for part in parts if part in found), None)):
            found[name] = f"it includes {part}"
    return replace(schema, kinds=schema.kinds | dict.fromkeys(keys, "key"), personal=found), findings


def _identifiers(table: RawTable, schema: Schema, columns: list[Profile]) -> dict[str, str]:
    """Those that are personal in themselves, then those that go with a person, then the doubtful ones."""
    found = {column.name: why for column in columns if (why := _evidence(column))}
    repeating = [c for c in columns if c.name in found and c.table is table and c.mean_duplicates >= 1]
    finest = max(repeating, key=lambda column: column.distinct).name if repeating else None
    card = schema.roles.card
    owners = {n: table.sample(compound([*map(table.text, schema.parts(n))])) for n in (card, finest) if n}
    for column in (
        each for each in columns if each.name not in found and each.values.n_unique() >= _FEWEST_LEVELS
    ):
        alone = {name: _unshared(column, owner) for name, owner in owners.items() if column.table is table}
        # Only the card can clear a column: the other may be the payee, whom many people share.
        shared = card in alone and alone[card] < 0.5
        if owner := next((name for name, share in alone.items() if share >= 0.8), None):
            found[column.name] = f"its values each go with one {owner}, or very few"
        elif not shared and (why := _hint(column, schema.kinds[column.name] == "key")):
            found[column.name] = why
    return found


def _evidence(column: Profile) -> str | None:
    """What marks a column as personal however many cards share its values: a payee is a person too."""
    values, words = _distinct(column), column.words
    if values.is_empty():
        return None
    digits = values.str.replace_all("[ -]", "")
    numbers = digits.filter(digits.str.contains("^[2-6][0-9]{12,18}$"))
    # One number in ten has the right check digit by chance.
    if len(numbers) >= max(3, len(values) / 5) and np.mean([*map(_passes_luhn, numbers)]) >= 0.8:
        return CARD_NUMBERS
    for what, pattern in _SHAPES.items():
        if _share(values, pattern) >= 0.2:
            return f"it holds {what}"
    if len(values) < 2:
        return None
    # With few levels, a card is a brand and a customer is new or returning. A name is still a name.
    many = len(values) >= _FEWEST_LEVELS or words & {"name", "holder"}
    if many and _named_for_people(column) and _share(values, r"^[0-9]{1,5}$|^[\w-]+\.[a-z.]{2,6}$") < 0.5:
        return "its name says so"
    # Staff are few and serve many cards, so nothing else tells them from "Bank Transfer".
    if words & _STAFF and "user" not in column.written and _share(values, _FULL_NAME) >= 0.5:
        return "it holds people's names"
    if words & _THINGS and not words & (_PERSON - {"name"}):
        return None
    names = rf"(?i)^(?:\D*[\s._])?(?:{'|'.join(_COMMON_NAMES.split())})(?:[\s._,]\D*)?$"
    if _share(values, names) >= max(0.2, 3 / len(values)):
        return "it holds people's names"
    return "it holds long id numbers" if _id_digits(values) >= 9 else None


def _hint(column: Profile, key: bool) -> str | None:
    """What marks a column as personal unless the rows show that many people share its values."""
    values = _distinct(column)
    if column.words & _THINGS:
        return None
    # A tax code is longer than a BIN or a postcode, and has figures where a kind of payment has none.
    coded = column.words & {"code", "bank"} and not column.words & {"holder", "owner"}
    if coded and _share(values, r"^\D*$|^.{0,8}$") > 0.2:
        return None
    if key and _named_for_people(column):
        return "its name says so"
    if key and column.mean_duplicates >= 1:
        return "it is an id that repeats, and no card shows that people share it"
    if (head := _head(column)) >= 0.5:
        return None
    if _share(values, _FULL_NAME) >= 0.8:
        return "its values look like people's names"
    # A measurement of so many digits would not come twice.
    if _id_digits(values) >= 7 and (not column.numeric or column.distinct < 0.95 * column.filled):
        return "it holds long id numbers"
    # Whatever its shape, it takes more than a word to single someone out. Among things, a few are popular.
    long = (values.str.len_bytes() >= 7) & ~values.str.contains(r"^\p{LC}+$")
    if not column.numeric and long.sum() >= 0.8 * len(values) and head < 0.2 + 5 / len(values):
        return "its values are long and evenly spread, and no card shows that people share them"
    return None


def _named_for_people(column: Profile) -> bool:
    words = column.words - ({"measure"} if re.search("(?i)first|last", column.name) else set())
    words -= {"origin", "destination"} if "name" in words else set()
    words -= {"bank"} if "account" in words else set()
    return words == {"device", "id"} or (bool(words & _PERSON) and words <= _PERSON | _QUALIFIERS)


def _named_for_a_quantity(column: Profile) -> bool:
    """As account_balance is, and neither salary_account nor income_tax_no."""
    if not column.without(_VAGUE) & _QUANTITIES or column.words & {"id", "contact"}:
        return False
    return meanings(column.name)[-1] not in _PERSON


def _long_numbers(column: Profile) -> bool:
    """Whether a column of numbers could be one of ids: long and whole, and neither sums nor times."""
    if max(map(len, column.values.to_list()), default=0) < 5:  # most columns, and far quicker
        return False
    text = column.values.str.replace_all(" ", "", literal=True)
    if text.str.contains(r"^[0-9]+(?:\.[0-9]+){2,}$").any():
        return True
    numbers = np.unique(text.cast(pl.Float64, strict=False).to_numpy())
    numbers = numbers[np.isfinite(numbers)]
    long = numbers[(numbers >= 1e6) & (numbers % 1 == 0)]
    if len(long) <= 0.8 * len(numbers) or (column.words & WHEN and column.is_unix):
        return False
    if np.median(long) >= 1e12:
        return True
    if _named_for_a_quantity(column):
        return False
    if _named_for_people(column):
        return True
    # Sums are round or lie in one heap, where ids fill their range or come in blocks.
    counts, _ = np.histogram(np.log(long), 7, tuple(np.log(np.quantile(long, [0.02, 0.98]))))
    heaped = len(long) >= 200 and counts.all() and 2 * counts[[0, -1]].max() < counts.max()
    return not heaped and bool(np.mean(long % 100 == 0) < 0.5) and not _follow_benford(numbers[numbers > 0])


def _follow_benford(numbers: np.ndarray) -> bool:
    """Whether leading digits are those of a quantity of many sizes. Uniform ids are at least 0.13 off."""
    mantissas = np.sort(np.log10(numbers) % 1)
    return len(numbers) >= 100 and bool(np.abs(mantissas - np.linspace(0, 1, len(numbers))).max() < 0.08)


def _id_digits(values: pl.Series) -> float:
    """How many digits most values have, in those that are short and not mainly letters."""
    digits, length = values.str.count_matches("[0-9]").to_numpy(), values.str.len_chars().to_numpy()
    digits = np.where(values.str.contains(MANGLED), 13, digits)
    return float(np.median(digits * ((digits >= 0.4 * length) & (length <= 34))))


def _head(column: Profile) -> float:
    """The share of rows with five common values. The commonest is left out: it may stand for a blank."""
    counts = column.values.unique_counts().sort(descending=True).to_numpy()[1:]
    return float(counts[:5].sum() / counts.sum())


def _unshared(column: Profile, owners: pl.Series) -> float:
    """The share of rows whose value returns, but only with a few owners. NaN if too few values return."""
    cells = column.table.sample(spelled(column.table.text(column.name)))
    rows = pl.DataFrame({"cell": cells, "owner": owners}).drop_nulls().filter(pl.col("cell").is_duplicated())
    levels = rows.group_by("cell").agg(rows=pl.len(), owners=pl.col("owner").n_unique())
    if levels.height < _FEWEST_LEVELS:
        return np.nan
    levels = levels.sort("rows", "cell")[:-1]  # the commonest may stand for a blank
    shared = shared_levels(rows["cell"], rows["owner"], fewest=_BEYOND_A_HOUSEHOLD)
    alone = ~pl.col("cell").is_in(shared.implode()) & (pl.col("rows") >= 2 * pl.col("owners"))
    return levels.select(pl.col("rows").filter(alone).sum() / pl.col("rows").sum()).item()


def _distinct(column: Profile) -> pl.Series:
    return column.values.to_frame().select(spelled(pl.first())).to_series().drop_nulls().unique()


def _share(values: pl.Series, pattern: str) -> float:
    return float(values.str.contains(pattern).sum()) / len(values)


def _passes_luhn(number: str) -> bool:
    return sum(sum(divmod(int(d) * (1 + place % 2), 10)) for place, d in enumerate(number[::-1])) % 10 == 0
