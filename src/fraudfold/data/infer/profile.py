"""What a column looks like in a sample: the evidence for its role and its kind."""

import re
from functools import cached_property
from itertools import takewhile
from typing import Literal

import polars as pl

from fraudfold.data.parse import dates
from fraudfold.data.parse.ids import BLANKS, MANGLED, spelled, without
from fraudfold.data.parse.numbers import NUMBER, bare
from fraudfold.data.parse.serials import are_day_numbers, names_a_date
from fraudfold.data.parse.split_times import time_of_day
from fraudfold.data.parse.times import fits_pattern, unix_unit
from fraudfold.data.vocabulary import MISSING_WORDS, NO, YES, meanings, name_words
from fraudfold.io.raw_table import SAMPLE, RawTable, memoised

# "digits" are codes that only look like numbers: they have leading zeros, or more digits than a float.
Shape = Literal["empty", "boolean", "number", "digits", "time", "clock", "prose", "words"]

FEW = 50  # rows from which repetition means nothing
FEW_LEVELS = 20  # so few different numbers lose little as a category
DIGITS = r"^(?:0[0-9]+|[0-9]{16,})$"
_WHOLE = r"^-?[0-9]+$|^[1-9][0-9]{0,2}(?:[,.\s][0-9]{3})+$|[eE]\+"


class Profile:
    """A column's name and sampled values. Values are judged as text, so that the format does not matter."""

    def __init__(self, table: RawTable, name: str, pattern: str | None = None):
        self.table, self.name, self._pattern = table, name, pattern
        self.words, self.written = frozenset(meanings(name)), frozenset(name_words(name))

    def without(self, written: set[str]) -> frozenset[str]:
        """The meanings in the name, if these words of it are left out."""
        return frozenset(meanings(" ".join(word for word in name_words(self.name) if word not in written)))

    def says_only(self, allowed: set[str]) -> bool:
        """Whether the name has only these words or meanings, short of who did it, as in refused_by_bank."""
        words = takewhile(lambda word: word != "by", name_words(self.name))
        return all(word in allowed or {*meanings(word)} <= allowed for word in words)

    @cached_property
    def values(self) -> pl.Series:
        """A few hundred cells that are not blank."""
        return _some(self.table, self.name, *self._stand_ins)

    @property
    def _text(self) -> pl.Expr:
        return without(self.table.text(self.name), [*BLANKS, *self._stand_ins])

    @cached_property
    def _stand_ins(self) -> list[str]:
        """Words that take the place of a missing number, if the rest of the column is numbers."""
        cells = _some(self.table, self.name)
        if not cells.cast(pl.Float64, strict=False).has_nulls() or not cells.str.contains("[0-9]").any():
            return []
        return stand_ins(cells) if mostly_numbers(cells) else []

    def share(self, test: pl.Expr) -> float:
        """The share of `values` that pass a test on ``pl.col("cell")``."""
        return self.values.to_frame().select(test.fill_null(False).mean()).item() or 0.0

    def matches(self, pattern: str) -> float:
        """The share of `values` that contain a pattern."""
        return self.share(pl.col("cell").str.contains(pattern))

    @cached_property
    def shape(self) -> Shape:
        cell = pl.col("cell")
        if not self.values.len():
            return "empty"
        if self._day_numbers:
            return "time"
        if self.values.cast(pl.Float64, strict=False).count() >= 0.8 * self.values.len():
            dated = "date" in self.words and self._patterned  # a "time" in figures is as often a duration
            if dated or (self.words & {"date", "time"} and self._share_of_dates >= 0.8):
                return "time"
            return "digits" if self.values.str.contains(DIGITS).any() else "number"
        if self.values.str.to_lowercase().is_in([*YES, *NO, "0", "1"]).all():
            return "boolean"
        if self.matches("[0-9]") >= 0.8:
            if not self._patterned and self.share(time_of_day(cell).str.contains(dates.TIME_OF_DAY)) >= 0.8:
                return "clock"
            if self._patterned or self._share_of_dates >= 0.8:
                return "time"
            if self.share(bare(cell).str.contains(NUMBER)) >= 0.8:
                return "number"
        if self._dates_among_words:
            return "time"
        if self.matches(r"(?s)^(?:\{.*\}|\[.*\])$") >= 0.8:
            return "prose"
        return "prose" if self.share(cell.str.count_matches(" ") >= 3) >= 0.5 and self.varied else "words"

    @cached_property
    def _share_of_dates(self) -> float:
        """Of the values but 0 and 00000000, which stand for no date."""
        cell = spelled(pl.col("cell"))
        return self.share(dates.is_date(cell)) / (self.matches("[^0]") or 1)

    @property
    def _dates_among_words(self) -> bool:
        """Dates, but for a few stand-ins such as "unknown" or 9999-12-31, however often those occur."""
        if not (self.words & {"date", "time"} or self.values.str.contains("(?:19|20)[0-9]{2}").any()):
            return False
        different = self.table.sampled(without(self.table.text(self.name))).unique(maintain_order=True)
        dated = dates.is_date(pl.col("cell")).fill_null(False).mean() >= 0.8
        return different.head(500).to_frame("cell").select(dated).item()

    @cached_property
    def _day_numbers(self) -> bool:
        """Dates as a spreadsheet counts them, such as 45294.88."""
        if not names_a_date(self.name):
            return False
        numbers = self.values.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
        return numbers.len() > self.values.len() / 2 and are_day_numbers(numbers.to_numpy())

    @cached_property
    def _patterned(self) -> bool:
        """The user's time format reads it."""
        return self._pattern is not None and fits_pattern(self.table, (self.name,), self._pattern)

    @property
    def numeric(self) -> bool:
        return self.shape in ("number", "digits")

    @property
    def garbled(self) -> bool:
        """Figures in no known form. A telling name still earns its role, so that an error shows them."""
        return self.shape in ("words", "prose") and self.matches("[0-9]") > 0.5

    @cached_property
    def is_unix(self) -> bool:
        numbers = self.values.str.strip_chars("'\"").cast(pl.Float64, strict=False)
        numbers = numbers.filter(numbers.is_finite())
        return bool(numbers.len() > self.values.len() / 2 and unix_unit(numbers.to_numpy()))

    @cached_property
    def whole(self) -> bool:
        """No value is a number with a fraction."""
        return self.shape != "number" or self.share(spelled(pl.col("cell")).str.contains(_WHOLE)) > 0.95

    @cached_property
    def timed(self) -> bool:
        """Some of the dates have a time of day."""
        if self._patterned:
            return bool(re.search("%[-_0]?[HIklRTXrcs+]", str(self._pattern)))
        if self._day_numbers:
            return self.matches(r"[.,]0*[1-9]") > 0
        return self.share(dates.has_time_of_day(spelled(pl.col("cell")))) > 0

    @cached_property
    def _cells(self) -> pl.Series:
        cells = self.table.sampled(self._text)
        return cells.filter(~cells.str.contains(MANGLED))

    @cached_property
    def _counts(self) -> pl.Series:
        return self._cells.unique_counts().cast(pl.Float64)

    @property
    def coverage(self) -> float:
        """The share of rows that are not blank."""
        cells = self.table.sample(self._text)
        return cells.count() / cells.len()

    @property
    def top_share(self) -> float:
        """The share of the filled rows that have the commonest value."""
        return float(self._counts.to_numpy().max(initial=0)) / max(self.filled, 1)

    @property
    def distinct(self) -> int:
        return self._counts.len()

    @property
    def filled(self) -> int:
        return int(self._counts.sum())

    @property
    def varied(self) -> bool:
        """Too many different values for a category."""
        return self.distinct > max(FEW, self.filled / 2)

    @property
    def mean_duplicates(self) -> float:
        """How many other rows of the whole table share a row's value, on average."""
        return pairs(self._counts) / max(self.filled, 1) * max(1, self.table.size / SAMPLE)


def pairs(counts: pl.Series) -> float:
    """The ordered pairs of rows that share a value. Unlike numbers of levels, they compare in a sample."""
    rows = counts.cast(pl.Float64)
    return float((rows * (rows - 1)).sum())


@memoised
def _some(table: RawTable, name: str, *also_blank: str) -> pl.Series:
    text = table.text(name)
    if any(cells.dtype == pl.String for cells in table.columns[name]):
        text = without(text, [*BLANKS, *also_blank])
    some = table.sample(text, 500).drop_nulls()
    if some.len() < 100 and table.size > 500:
        some = table.sampled(text).head(500)
    return some.alias("cell")


def _are_numbers(cells: pl.Series) -> pl.Series:
    return cells.to_frame().select(bare(pl.first()).str.contains(NUMBER)).to_series()


def mostly_numbers(cells: pl.Series) -> bool:
    """Whether four in five of the cells are numbers, stand-ins aside."""
    numbers = len(cells.filter(_are_numbers(cells)))
    return 0 < numbers >= 0.8 * len(cells.filter(~cells.is_in(stand_ins(cells))))


def stand_ins(cells: pl.Series) -> list[str]:
    """The words among numbers that can mean "missing".

    Among many different numbers the commonest word can, whatever its language. Among few it is a level.

    >>> stand_ins(pl.Series(["1", "2", "3+", "3+", "unknown", "n.a.", "VIP"]))
    ['n.a.', 'unknown']
    """
    numeric = _are_numbers(cells)
    words = cells.filter(~numeric)
    missing = words.str.contains(MISSING_WORDS)
    if words.len() and cells.filter(numeric).n_unique() > FEW_LEVELS:
        missing |= words == words.mode().min()
    return words.filter(missing).unique().sort().to_list()


def profile(table: RawTable, pattern: str | None = None) -> dict[str, Profile]:
    return {name: Profile(table, name, pattern) for name in table.columns}
