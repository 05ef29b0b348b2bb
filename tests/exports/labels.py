"""The ways in which an export tells its frauds. Each adds columns or label files, and their answers."""

import pyarrow as pa

from exports.times import DAY

REPORTED = ["reported_at", "chargeback_date", "Fraud Report Date", "cb_dt"]
# The reasons that mean fraud, and those that do not.
REASONS = [
    (["fraudulent"], ["product_not_received", "duplicate", "subscription_canceled"]),
    (["Unauthorized", "Stolen card"], ["Item not received", "Not as described"]),
    (["10.4", "4837"], ["13.1", "4853", "12.6"]),
    (["R1"], ["R2", "R7"]),
]


def add_labels(chance, export):
    kinds = {_column: 24, _dispute_columns: 4, _none: 1}
    if "id" in export.answers:
        kinds |= {_list: 6, _verdicts: 2, _disputes: 6}
    if "card" in export.answers:
        kinds |= {_accounts: 5}
    (kind,) = chance.choices(list(kinds), list(kinds.values()))
    export.labelled = kind.__name__[1:]
    kind(chance, export)


def _none(_, export):
    export.reports = [None] * export.size


def _column(chance, export):
    name = chance.pick("is_fraud", "isFraud", "Class", "label", "chargeback", "Betrug", "y", "review")
    spellings = [(1, 0), (1, 0), (1.0, 0.0), (True, False), ("yes", "no"), ("Y", "N"), ("fraud", "legit")]
    fraud, genuine = chance.pick(*spellings, ("bad", "good"), ("CONFIRMED", "CLEARED"))
    blanks = chance.pick(0, 0, 0, 0.03)
    values = [fraud if report else None if chance.odds(blanks) else genuine for report in export.reports]
    export.columns[name] = pa.array(values)
    export.answers |= {"label": name, "fraud_value": str(fraud)}
    export.columns |= _report_times(chance, export, export.reports, 0.35)


def _report_times(chance, export, reports, share):
    if "time" not in export.answers or not chance.odds(share):
        return {}
    name = export.answers["label_time"] = chance.choice(REPORTED)
    return {name: export.spelling.write(reports)}


def _reasons(chance, export, column):
    """The reason and time of each row's dispute, if it has one."""
    fraud, other = chance.choice(REASONS)
    export.answers["fraud_if"] = f'"{column}" IN ({", ".join(map(repr, fraud))})'
    others = [time + chance.randint(1, 20) * DAY if chance.odds(0.02) else None for time in export.times]
    return [
        (chance.choice(fraud), report) if report else (chance.choice(other), late) if late else (None, None)
        for report, late in zip(export.reports, others, strict=True)
    ]


def _dispute_columns(chance, export):
    name = chance.pick("Dispute Reason", "chargeback_reason")
    reasons, times = zip(*_reasons(chance, export, name), strict=True)
    export.columns |= {name: pa.array(reasons, pa.string())} | _report_times(chance, export, times, 0.8)


def _file(chance, export, role, columns):
    """A label file with a row for each payment, for the caller to choose among."""
    own = export.answers[role]
    theirs = chance.pick(own, own, *{"id": ("Original Reference", "payment"), "card": ("account",)}[role])
    export.answers["labels_on"] = own if theirs == own else f"{own}={theirs}"
    return pa.table({theirs: export.columns[own]} | columns)


def _in_parts(chance, table):
    half = table.num_rows // 2
    return [table[:half], table[half:]] if chance.odds(0.3) else [table]


def _list(chance, export):
    table = _file(chance, export, "id", _report_times(chance, export, export.reports, 0.7))
    export.label_files = _in_parts(chance, table.filter(export.frauds))
    if len(export.label_files) == 2 and chance.odds(0.5):
        other = export.label_files[1]
        export.label_files[1] = other.append_column("source", pa.repeat("issuer", other.num_rows))


def _verdicts(chance, export):
    export.answers |= {"label": "is_fraud", "fraud_value": "1"}
    columns = {"is_fraud": pa.array(map(int, export.frauds))}
    table = _file(chance, export, "id", columns | _report_times(chance, export, export.reports, 0.5))
    export.label_files = _in_parts(chance, table)


def _disputes(chance, export):
    name = chance.pick("Reason", "reason_code", "Dispute Reason")
    reasons, times = zip(*_reasons(chance, export, name), strict=True)
    columns = {
        "case_id": [f"dp_{row:05}" for row in range(export.size)],
        name: pa.array(reasons, pa.string()),
    }
    table = _file(chance, export, "id", columns | _report_times(chance, export, times, 0.9))
    events = [table.append_column("event", pa.repeat("opened", export.size))]
    if chance.odds(0.5):
        closed = table.append_column("event", pa.array(chance.choices(["won", "lost"], k=export.size)))
        if at := export.answers.get("label_time"):
            later = export.spelling.write([time and time + 12 * DAY for time in times])
            closed = closed.set_column(closed.column_names.index(at), at, later)
        events.append(closed)
    disputed = [reason is not None for reason in reasons]
    export.label_files = _in_parts(chance, pa.concat_tables(each.filter(disputed) for each in events))


def _accounts(chance, export):
    """Each card is listed once. Its payments up to the report are then the frauds."""
    among = max(export.cards) / 4
    listed = {card: row for row, card in enumerate(export.cards) if export.reports[row] and card < among}
    reported = _report_times(chance, export, export.reports, 0.6)
    table = _file(chance, export, "card", reported)
    export.label_files = [table.take(pa.array(listed.values(), pa.int64()))]
    at = {card: export.reports[row] for card, row in listed.items()}
    export.reports = [
        None if card not in at else time + DAY if not reported else at[card] if time <= at[card] else None
        for card, time in zip(export.cards, export.times, strict=True)
    ]
    # Rounding the times moves payments across the report.
    export.exact = not reported or export.spelling.grain.total_seconds() == 1
