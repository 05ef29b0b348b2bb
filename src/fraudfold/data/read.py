"""From files or frames to checked transactions: load a raw table, infer its schema, and apply that."""

from dataclasses import asdict, replace
from typing import Any

from fraudfold.data.apply_schema import apply_schema
from fraudfold.data.infer.label_role import marks_disputes
from fraudfold.data.infer_schema import infer_schema
from fraudfold.data.labels.conditions import as_text
from fraudfold.data.options import SINGLE_ROLES, ReadConfig
from fraudfold.data.saved_schema import schema_to_save
from fraudfold.data.transactions import Transactions
from fraudfold.io.raw_table import RawTable, load, match_name, plain_errors
from fraudfold.options import keywords, listed


@keywords(ReadConfig)
def read(config: ReadConfig) -> Transactions:
    """Read transactions, find their roles and check them.

    Roles that are not given are guessed from names and values; "none" switches a guess off. Column names
    match in any letter case.

    Raises:
        InputError: The source cannot be read, or reading it would take a guess that could be wrong.

    >>> from fraudfold import simulate
    >>> tx = read(simulate(cards=50, terminals=100, days=30))
    >>> tx.roles.card, tx.roles.entities
    ('CUSTOMER_ID', ('TERMINAL_ID',))
    """
    with plain_errors():
        table = load(config.source, config.labels, config.sheet, config.lazy, config.encoding)
        schema, inferred = infer_schema(table, config)
        tx = apply_schema(table, schema)
    findings = (*inferred, *(finding for finding in tx.findings if finding not in inferred))
    return replace(tx, findings=findings, options=_resolved(config, table, tx))


def column_named(tx: Transactions, name: str, flag: str) -> str:
    """The column that the user means by a name in any letter case."""
    return match_name(name, tx.kinds, flag, tx.name)


def _resolved(config: ReadConfig, table: RawTable, tx: Transactions) -> dict[str, Any]:
    """The keywords, with every guess spelled out."""
    schema, roles, times = tx.schema, tx.roles, schema_to_save(tx).time_format
    rules = [*map(as_text, schema.unknown_if), *schema.label_files.unknown_if]
    options = {
        "source": table.source,
        "labels": table.labels[0].source if table.labels else None,
        "labels_on": list(schema.label_files.on),
        **{role: name or "none" for role, name in asdict(roles).items() if role in SINGLE_ROLES},
        "label": roles.label or ("none" if config.label else None),
        # An id that is given must be unique, so one that is not is left to be guessed again.
        "id": (roles.id or "none") if schema.unique_id else None,
        "weight": roles.weight,
        "time": list(roles.time) or "none",
        "time_unit": times.unit,
        "date_order": times.order,
        "time_format": times.pattern,
        "timezone": times.zone,
        "fraud_value": list(schema.fraud_values),
        "entity": list(roles.entities) or "none",
        "category": list(filter(None, map(table.find, listed(config.category)))),
        "unknown_if": rules + [rule for rule in listed(config.unknown_if) if rule.lower() == "none"],
        "scores": list(schema.scores),
    }
    if len(schema.links) + bool(schema.fraud_if) > 1:  # one name could mean something else in another file
        del options["label"], options["label_time"]
    elif not config.label and marks_disputes(roles.label or ""):  # once named, it would overrule reasons
        del options["label"]
    options |= {keyword: value for keyword, value in config.changed().items() if keyword not in options}
    return {keyword: value for keyword, value in options.items() if value not in (None, [])}
