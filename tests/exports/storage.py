"""The files and frames in which an export arrives."""

import csv
import gzip
import io
import json
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet


class Storage:
    """One export's habits. `store` gives a function that hands a table over, as a stream is read once."""

    def __init__(self, chance, folder):
        kinds = {"csv": 8, "parquet": 3, "feather": 1, "jsonl": 2, "polars": 2, "pandas": 5, "arrow": 2}
        (self.kind,) = chance.choices(list(kinds), list(kinds.values()))
        self.folder, self.packed, self.streamed = folder, chance.odds(0.1), chance.odds(0.5)
        self.separator, self.decimal = chance.pick(",.", ",.", ",.", ";,", ";.", "\t.", "|.")
        self.encoding = chance.pick("utf-8", "utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252")
        self.blank = chance.pick("", "", "", "NULL", "NA")
        self.quoting = chance.pick(csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        self.dtypes = chance.pick("numpy", "nullable", "pyarrow", "object", "category", "period", "index")
        self.answers = {"decimal": self.decimal, "encoding": self.encoding} if self.kind == "csv" else {}

    def __str__(self):
        return f"pandas ({self.dtypes})" if self.kind == "pandas" else self.kind

    def store(self, table, name):
        if self.kind == "arrow":
            return lambda: table.to_reader(200) if self.streamed else table
        stored = getattr(self, f"_{self.kind}")(table, self.folder / f"{name}.{self.kind}")
        return lambda: stored

    def _csv(self, table, path):
        def cell(value):
            if isinstance(value, float | Decimal):
                return str(value).replace(".", self.decimal)
            return self.blank if value is None else _text(value)

        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.separator, quoting=self.quoting)
        writer.writerows([table.column_names, *(map(cell, row.values()) for row in table.to_pylist())])
        content = text.getvalue().encode(self.encoding)
        path = path.with_suffix(".csv.gz") if self.packed else path
        path.write_bytes(gzip.compress(content) if self.packed else content)
        return str(path)

    def _jsonl(self, table, path):
        # JSON has no NaN or infinity, so exporters write null.
        columns = table.to_pydict() | {name: _mixed(table, name) for name in _strays(table)}
        records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        rows = (json.dumps(record, default=_text) for record in records)
        path.write_text("\n".join(row.replace("NaN", "null").replace("Infinity", "null") for row in rows))
        return str(path)

    def _parquet(self, table, path):
        pyarrow.parquet.write_table(table, path)
        return str(path)

    def _feather(self, table, path):
        pyarrow.feather.write_feather(table, path)
        return str(path)

    def _polars(self, table, _):
        frame = pl.from_arrow(table.cast(pa.schema(map(_named_zone, table.schema))))
        return frame.lazy() if self.streamed else frame

    def _pandas(self, table, _):
        frame = table.to_pandas(types_mapper=pd.ArrowDtype if self.dtypes == "pyarrow" else None)
        if self.dtypes == "nullable":
            return frame.convert_dtypes()
        if self.dtypes == "object":
            return frame.astype(object).assign(**{name: _mixed(table, name) for name in _strays(table)})
        if self.dtypes == "category":
            return frame.astype({each.name: "category" for each in table.schema if each.type == pa.string()})
        if self.dtypes == "period":
            days = [each.name for each in table.schema if each.type == pa.date32()]
            return frame.assign(**{name: pd.to_datetime(frame[name]).dt.to_period("D") for name in days})
        flat = not pa.types.is_nested(table.schema[0].type)
        return frame.set_index(frame.columns[0]) if self.dtypes == "index" and flat else frame


def _text(value):
    if isinstance(value, list | dict):
        return json.dumps(value)
    return value.hex() if isinstance(value, bytes) else str(value)


def _strays(table):
    return [name for name in ("account_age", "limit") if name in table.column_names]


def _mixed(table, name):
    """Where each cell has its own type, numbers stay numbers among the stray words."""
    return [int(cell) if cell.isdigit() else cell for cell in table[name].to_pylist()]


def _named_zone(field):
    """Polars holds no fixed offsets."""
    fixed = getattr(field.type, "tz", None) == "+05:30"
    return field.with_type(pa.timestamp(field.type.unit, "Asia/Kolkata")) if fixed else field
