"""Dates and times written as text.

Polars' formats know only English months and no zone's name, and each must fit a column from end to end.
What they cannot read is taken apart by one regular expression.
"""

import re

import polars as pl

from fraudfold.columns import ROW
from fraudfold.data.parse.ids import without
from fraudfold.errors import InputError
from fraudfold.io.raw_table import RawTable, shown

_CLOCK = (
    r"(?<hour>[0-9]{1,2})(?:[:.h](?<minute>[0-9]{2})(?:[:.](?<second>[0-9]{2})(?:[.,:](?<fraction>[0-9]+))?)?)?"
    r"\s*(?:(?<half>[ap])\.? ?m\.?)?"
)
_ZONE = (
    r"\s*(?<zone>z|utc|gmt|[cew]es?t|[ecmp][sd]t)?"
    r"\s*(?<offset>[+-][0-9]{1,2}(?::?[0-9]{2})?)?(?:\s*\[.*\]| utc)?"
)
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?<a>[0-9]{1,4}|[a-zà-ü]{3,10})(?:st|nd|rd|th)?[-/. ]+"
    r"(?<b>[0-9]{1,2}|[a-zà-ü]{3,10})(?:st|nd|rd|th)?[-/., ]+"
    r"(?<c>[0-9]{4}|[0-9]{1,2})"
)
_MOMENT = rf"^{_DATE}(?:(?:[t_:]|,? +(?:at )?){_CLOCK})?{_ZONE}$"
TIME_OF_DAY = r"(?i)^[0-9]{1,2}(?::[0-9]{2}|\s*[ap]m$)"
_OFFSET = r"%[:#]*z|%\+"  # in a strftime pattern
_YEAR_LAST = r"^[0-9]{1,2}([-/.])[0-9]{1,2}[-/.][0-9]{4}( [0-9]{1,2}:[0-9]{2}(:[0-9]{2})?)?$"
_COMPACT = r"^((?:19|20)[0-9]{2})(0[1-9]|1[0-2])([0-3][0-9])"
_VERSION = r"^(?:[0-9]\.[0-9]+\.[0-9]{2}|[0-9]{2}\.[0-9]\.[0-9]{2}|[0-9]{2}\.[0-9]+\.[0-9])$"

_MONTH_NAMES = (
    "jan january januar janv janvier ene enero",
    "feb february februar févr février febrero",
    "mar march mär märz mrz mars marzo",
    "apr april avr avril abr abril",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juil juillet julio",
    "aug august août ago agosto",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember déc décembre dic diciembre",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_Parsed = tuple[pl.Expr, pl.Expr | None, str | None]


def unquoted(text: pl.Expr) -> pl.Expr:
    """A time's text without the quotes that SQL dumps put around it; null where it is blank."""
    return without(text.str.strip_chars("'\" "))


def _fields(text: pl.Expr) -> pl.Expr:
    """The parts of each time as a struct. Its field "a" is null where the text is no time."""
    return (
        unquoted(text)
        .str.to_lowercase()
        .str.replace(_COMPACT + r"[t _]?([0-9]{2})([0-9]{2})([0-9]{2})?", "${1}-${2}-${3} ${4}:${5}:${6}")
        .str.replace(_COMPACT + r"\b", "${1}-${2}-${3}")
        .str.replace(r"^([0-9]{2})([a-z]{3})([0-9]{2})", "${1}-${2}-${3}")
        .str.strip_suffix(":")
        .str.extract_groups(_MOMENT)
    )


def is_date(text: pl.Expr) -> pl.Expr:
    """Whether text looks like a date, and not like a version number or a sort code."""
    parts = _fields(text)
    written = pl.concat_str([parts.struct.field(field) for field in "abc"], separator=" ")
    month = f"(?:[0-3]?[0-9]|{'|'.join(MONTHS)})"
    year_last = f"{month} {month} (?:(?:19|20)[0-9]{{2}}|[0-9]{{2}})"
    year_first = f"(?:19|20)?[0-9]{{2}} {month} [0-3]?[0-9]"
    return written.str.contains(f"^(?:{year_first}|{year_last})$") & ~text.str.contains(_VERSION)


def has_time_of_day(text: pl.Expr) -> pl.Expr:
    parts = _fields(text)
    return pl.any_horizontal(parts.struct.field(field).cast(pl.Int8) > 0 for field in ("hour", "minute"))


def parse(table: RawTable, name: str, text: pl.Expr, order: str | None, *, insist: bool) -> _Parsed:
    """The time as written, its instant in UTC where it has an offset, and the date order that was used.

    With `insist`, `order` is used whatever the column shows; otherwise only where it shows none.
    """
    if quick := _by_polars(table, text, order if insist else None):
        return quick
    part = table.materialize(_fields(text)).struct.field

    def number(field: str) -> pl.Expr:
        return part(field).cast(pl.Int64, strict=False)

    def named(field: str, numbers: dict[str, int]) -> pl.Expr:
        return part(field).replace_strict(numbers, default=None, return_dtype=pl.Int64)

    a, b, c = number("a"), number("b"), number("c")
    year_first = part("a").str.len_bytes().eq(4) & a.is_not_null()
    if not (order and insist):
        order = _order(table, name, text, [a, b, c], ~year_first & a.is_not_null() & b.is_not_null(), order)
    if order == "ymd":
        year_first |= a.is_not_null() & (c < 100)
    month_first = ~year_first & (a.is_null() | (b.is_not_null() & (order == "mdy")))
    year = pl.when(year_first).then(a).otherwise(c)
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    first, middle = a.fill_null(named("a", MONTHS)), b.fill_null(named("b", MONTHS))
    month = pl.when(month_first).then(first).otherwise(middle)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)

    hour, minute, second = (number(field).fill_null(0) for field in ("hour", "minute", "second"))
    half = part("half")
    hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    fraction = part("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    seconds = hour * 3600 + minute * 60 + second
    valid = (seconds <= 86_400) & (minute < 60) & (second <= 60)
    clock = pl.duration(microseconds=seconds * 1_000_000 + fraction)
    wall = table.materialize(pl.when(valid).then(date + clock))

    digits = part("offset").str.replace_all(r"[^0-9]", "")
    size = digits.cast(pl.Int64)
    minutes = pl.when(digits.str.len_bytes() <= 2).then(size * 60).otherwise(size // 100 * 60 + size % 100)
    offset = pl.when(part("offset").str.starts_with("-")).then(-minutes).otherwise(minutes)
    offset = offset.fill_null(named("zone", _ZONE_HOURS) * 60)
    zoned = table.aggregate(offset.is_not_null().any())[0]
    return wall, table.materialize(wall - pl.duration(minutes=offset)) if zoned else None, order


def by_pattern(table: RawTable, text: pl.Expr, pattern: str) -> tuple[pl.Expr, pl.Expr | None]:
    """The time as written, and its instant in UTC if the strftime pattern has an offset."""

    def read(text: pl.Expr, pattern: str) -> pl.Expr:
        moment = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        return table.materialize(moment.dt.replace_time_zone(None) if re.search(_OFFSET, pattern) else moment)

    if (local := re.sub("%[:#]?z$", "", pattern)) == pattern:
        return read(text, pattern), read(text, pattern) if re.search(_OFFSET, pattern) else None
    wall = read(text.str.replace(r"(?:Z|[+-][0-9]{2}:?[0-9]{0,2})$", ""), local)
    return wall, wall if table.aggregate(text.str.ends_with("Z").all())[0] else read(text, pattern)


def _by_polars(table: RawTable, text: pl.Expr, order: str | None) -> _Parsed | None:
    """Most exports keep to one form in figures, which Polars reads far faster than `_MOMENT` does."""
    first = next(iter(table.first(text, text.is_not_null())["value"]), "")
    if first[4:5] == "-":
        pattern, order = "%Y-%m-%d" + (f"{first[10]}%H:%M:%S%.f" if first[10:11] in ("T", " ") else ""), None
        pattern += "%#z" if re.search(r":[0-9.]+(?:Z|[+-][0-9:]+)$", first) else ""
    elif shape := re.fullmatch(_YEAR_LAST, first):
        rest = shape[1] + "%Y" + (" %H:%M:%S" if shape[3] else " %H:%M" if shape[2] else "")
        patterns = {"dmy": f"%d{shape[1]}%m{rest}", "mdy": f"%m{shape[1]}%d{rest}"}
        read = table.sample(text, 500).drop_nulls().str.to_datetime
        allowed = (each for each in patterns if order in (None, each))
        fits = [each for each in allowed if not read(patterns[each], strict=False).null_count()]
        # Polars would also take a time that was cut short, such as 10:0.
        if len(fits) != 1 or not table.aggregate(text.str.contains(_YEAR_LAST).all())[0]:
            return None
        pattern, order = patterns[fits[0]], fits[0]
    else:
        return None
    wall, utc = by_pattern(table, text, pattern)
    every = (wall if utc is None else wall - utc).count() == text.count()
    return (wall, utc, order) if table.aggregate(every & (wall.min().dt.year() > 999))[0] else None


def _order(
    table: RawTable, name: str, text: pl.Expr, parts: list[pl.Expr], unsure: pl.Expr, otherwise: str | None
) -> str | None:
    a, b, c = (pl.when(unsure).then(part) for part in parts)
    votes = (((day > 12) & (day <= 31) & (month <= 12)).sum() for day, month in ((a, b), (b, a)))
    day_first, month_first, differ, latest, *kinds = table.aggregate(
        *votes, (a != b).any(), c.max(), a.n_unique(), c.n_unique()
    )
    # In 24/03/17 the year may come first. It shows as a last part that varies more than the first.
    year_first = latest is not None and latest <= 31 and kinds[1] > kinds[0]
    if day_first != month_first and not year_first:
        return "dmy" if day_first > month_first else "mdy"
    if otherwise or not (differ or year_first):
        return otherwise
    ymd = "`--date-order ymd` if the year is, " if year_first else ""
    example = table.first(text, a != b if differ else unsure)
    raise InputError(
        f"The dates in {name} can be read in more than one order, such as {shown(example['value'][0])} "
        f"{table.place(example[ROW][0])}. Add `--date-order dmy` if the day is first, "
        f"{ymd}or `--date-order mdy` if the month is."
    )
