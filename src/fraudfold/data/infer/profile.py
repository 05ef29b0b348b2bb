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
from fraudfold.data.vocabulary import NO, YES, meanings, name_words
from fraudfold.io.raw_table import SAMPLE, RawTable

# "digits" are codes that only look like numbers: they have leading zeros, or more digits than a float.
Shape = Literal["empty", "boolean", "number", "digits", "time", "clock", "prose", "words"]

FEW = 50  # rows from which repetition means nothing
_WHOLE = r"^-?[0-9]+$|^[1-9][0-9]{0,2}(?:[,.\s][0-9]{3})+$|[eE]\+"


class Profile:
    """A column's name and sampled values. Values are judged as text, so that the format does not matter."""

    def __init__(self, table: RawTable, name: str, pattern: str | None = None):
        self.table, self.name, self._pattern = table, name, pattern
        self.words = frozenset(meanings(name))

    def without(self, written: set[str]) -> frozenset[str]:
        """The meanings in the name, if these words of it are left out."""
        return frozenset(meanings(" ".join(word for word in name_words(self.name) if word not in written)))

    @cached_property
    def without_agent(self) -> frozenset[str]:
        """The meanings in the name, short of who did it, as in refused_by_bank."""
        return frozenset(meanings(" ".join(takewhile(lambda word: word != "by", name_words(self.name)))))

    @cached_property
    def values(self) -> pl.Series:
        """A few hundred cells that are not blank."""
        return self._some(self._text) if self._stand_ins else self._written

    def _some(self, text: pl.Expr) -> pl.Series:
        some = self.table.sample(text, 500).drop_nulls()
        if some.len() < 100 and self.table.size > 500:
            some = self.table.sampled(text).head(500)
        return some.alias("cell")

    @cached_property
    def _written(self) -> pl.Series:
        return self._some(without(self.table.text(self.name)))

    @property
    def _text(self) -> pl.Expr:
        return without(self.table.text(self.name), [*BLANKS, *self._stand_ins])

    @cached_property
    def _stand_ins(self) -> list[str]:
        """Words that take the place of a missing number, if the rest of the column is numbers."""
        cells = self._written
        if not cells.cast(pl.Float64, strict=False).has_nulls() or not cells.str.contains("[0-9]").any():
            return []
        words = cells.to_frame().filter(~bare(pl.col("cell")).str.contains(NUMBER)).to_series()
        numbers = cells.len() - words.len()
        found = stand_ins(words, numbers)
        return found if numbers and numbers >= 0.8 * cells.filter(~cells.is_in(found)).len() else []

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
            return "digits" if self.values.str.contains(r"^(?:0[0-9]+|[0-9]{16,})$").any() else "number"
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

    def holds(self, pattern: str) -> bool:
        """Whether any cell of the sample contains a pattern, however rarely."""
        return self._cells.unique().str.contains(pattern).any()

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
        pairs = float((self._counts * (self._counts - 1)).sum())
        return pairs / max(self.filled, 1) * max(1, self.table.size / SAMPLE)


def stand_ins(words: pl.Series, numbers: int) -> list[str]:
    """Which of the words in a column that has so many numbers may only say that a number is missing.

    The commonest does. Among mostly numbers so do a few more, unless they look like codes, as B and 7A do.

    >>> stand_ins(pl.Series(["unknown", "unknown", "Unknown", "error", "B"]), numbers=95)
    ['Unknown', 'error', 'unknown']
    """
    folded = words.str.to_lowercase().alias("word")
    common = folded.value_counts().sort("count", "word", descending=True)["word"].head(5)
    spelled_out = common.filter(common.str.contains(r"^\D{3,}$") & (numbers > words.len()))
    return words.filter(folded.is_in([*common.head(1), *spelled_out])).unique().sort().to_list()


def profile(table: RawTable, pattern: str | None = None) -> dict[str, Profile]:
    return {name: Profile(table, name, pattern) for name in table.columns}
