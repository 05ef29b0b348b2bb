"""Reading new data exactly as a saved model's training data was read."""

from dataclasses import asdict, replace
from typing import Any

from fraudfold.data.apply_schema import bind
from fraudfold.data.infer import rules as guessing
from fraudfold.data.infer.profile import profile
from fraudfold.data.labels import join as label_files
from fraudfold.data.labels.join import LabelFile
from fraudfold.data.parse.times import TimeFormat
from fraudfold.data.read import open_tables, plain_errors
from fraudfold.data.schema import Schema
from fraudfold.data.transactions import Roles, Transactions
from fraudfold.errors import InputError, suggest
from fraudfold.io.raw_table import RawTable


def recipe_of(tx: Transactions) -> dict[str, Any]:
    """How the transactions were read, as plain JSON. It holds names and spellings, and no row of data."""
    return {
        "roles": {
            role: list(name) if isinstance(name, tuple) else name for role, name in asdict(tx.roles).items()
        },
        "kinds": dict(tx.kinds),
        "barred": dict(tx.barred),
        "compounds": dict(tx.compounds),
        "spelling": {**tx.spelling, "zone": tx.spelling.get("zone") or tx.timezone},
        "fraud_values": tx.options.get("fraud_value", []),
        "unknown_if": [rule.split("=", 1) for rule in tx.options.get("unknown_if", []) if "=" in rule],
        "decisions": list(tx.decisions),
    }


def read_like(
    source: Any,
    recipe: dict[str, Any],
    *,
    needs: list[str],
    labelled: bool,
    labels: Any = None,
    sheet: str | int | None = None,
    lazy: bool | None = None,
) -> Transactions:
    """Read a source by a recipe, guessing nothing about its columns.

    The result has the time, the columns in `needs`, and such other role columns as the source has. A row is
    a repeat only if its id, time, amount and card all are, and no gap in time makes a row far-off.

    Args:
        source: As for `read`. Pieces without the label column have unknown labels.
        recipe: From `recipe_of`.
        needs: The columns that every piece must have.
        labelled: Read labels, from the source's own column or from `labels`.
        labels, sheet, lazy: As for `read`.
    """
    with plain_errors():
        table, listed = open_tables(source, labels if labelled else None, sheet, lazy)
        table.respell(recipe["kinds"])
        compounds: dict[str, list[str]] = recipe["compounds"]
        saved = recipe["roles"]
        for name in (part for need in (*saved["time"], *needs) for part in compounds.get(need, [need])):
            if lacking := table.lacking(name):
                hint = suggest(name, [column for column in table.columns if column not in recipe["kinds"]])
                fix = hint if hint.endswith("?") else "Add it to the export."
                raise InputError(f"{lacking[0]} has no column {name}, which the model needs. {fix}")

        def present(name: str | None) -> str | None:
            return (
                name if name and all(part in table.columns for part in compounds.get(name, [name])) else None
            )

        roles = Roles(
            time=tuple(saved["time"]),
            entities=tuple(filter(present, saved["entities"])),
            **{role: present(saved[role]) for role in ("card", "amount", "id", "currency")},
            **{role: present(saved[role]) if labelled else None for role in ("label", "label_time")},
        )
        file = _label_file(table, listed, roles, saved) if listed else None
        if labelled and not file and not roles.label and (saved["label"] or not roles.label_time):
            own = f"a column {saved['label']}, or " if saved["label"] else ""
            raise InputError(f"The model needs past labels, and {table.name} has none. Give {own}--labels.")
        if file:
            roles = replace(roles, label=file.label)

        named = {*needs, *roles.time, *roles.entities, *asdict(replace(roles, time=(), entities=())).values()}
        named |= {part for name in named & compounds.keys() for part in compounds[name]}
        spelling = dict(recipe["spelling"])
        layout = Schema(
            replace(roles, label_time=(file and file.time) or roles.label_time),
            {name: kind for name, kind in recipe["kinds"].items() if name in named and present(name)},
            usual_decimal=spelling.pop("decimal", None),
            spelling=TimeFormat(**spelling),
            reasons={role: "as in training" for role, name in asdict(roles).items() if name},
            compounds={name: parts for name, parts in compounds.items() if name in named},
            fraud_values=tuple(recipe["fraud_values"]) if roles.label == saved["label"] else (),
            unknown_if=tuple(
                (name, value) for name, value in recipe["unknown_if"] if labelled and present(name)
            ),
            decisions=tuple(name for name in recipe.get("decisions", ()) if labelled and present(name)),
            settled=True,
        )
        layout.barred = {name: reason for name, reason in recipe["barred"].items() if name in layout.kinds}
        return bind(table, layout, file)


def _label_file(table: RawTable, listed: RawTable, roles: Roles, saved: dict[str, Any]) -> LabelFile:
    """The recipe's names where the file has them. The model may have been trained without such a file."""
    columns = list(profile(listed).values())
    if not roles.id:
        lack = (
            f"{table.name} has no column {saved['id']}"
            if saved["id"]
            else "the model was trained without one"
        )
        raise InputError(
            f"--labels is joined on the transaction's id, and {lack}. Put the labels in the history itself."
        )
    _, key = label_files.find_link(table, [roles.id], columns, lenient=True)
    others = [column for column in columns if column.name != key]
    time = listed.find(saved["label_time"]) or guessing.label_time(others).name
    label = listed.find(saved["label"]) or guessing.label([c for c in others if c.name != time]).name
    return LabelFile(listed, key, label, time)
