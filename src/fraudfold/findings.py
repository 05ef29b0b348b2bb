"""What a run wants its reader to know before trusting it."""

import re
from dataclasses import dataclass
from typing import Literal

Level = Literal["warning", "note"]
_PRIVATE = r"\[([^]|]*)\|?(.*?)\]"


@dataclass(frozen=True)
class Finding:
    """A warning is a reason to doubt the figures; a note states something that was done or assumed.

    Where `message` can quote a cell of the user's file, `redacted` is the same without that example.
    """

    code: str
    message: str
    remedy: str
    level: Level = "warning"
    redacted: str | None = None


@dataclass(frozen=True)
class FindingType:
    """An entry of the catalogue. Each stands beside the code that raises it; `make docs` lists them all.

    `message` and `remedy` are templates. Whatever may quote a cell goes in `example`, which only the part
    of the message in square brackets can use. The report leaves that part out, or shows what follows a |.

    >>> odd = FindingType("odd", "Rows are odd", "{rows:,} rows are odd[, such as {example}].", "Mend them.")
    >>> found = odd(rows=2000, example="4111")
    >>> found.message, found.redacted
    ('2,000 rows are odd, such as 4111.', '2,000 rows are odd.')
    """

    code: str
    when: str
    message: str
    remedy: str
    level: Level = "warning"

    def __call__(
        self, *, example: str | None = None, level: Level | None = None, **params: object
    ) -> Finding:
        public = re.sub(_PRIVATE, r"\2", self.message)
        whole = re.sub(_PRIVATE, "" if example is None else r"\1", self.message)
        redacted = (whole if example is None else public).format(**params)
        message = whole.format(example=example, **params)
        remedy, quotes = self.remedy.format(**params), public != self.message
        return Finding(self.code, message, remedy, level or self.level, redacted if quotes else None)
