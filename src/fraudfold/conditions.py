"""The language of conditions: SQL, as after WHERE, over the cells of one row.

Polars parses it. It is strict about types where exports are not, so each mention of a column is first
renamed for the way its comparison reads it: as text, or as a number.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

import polars as pl

from fraudfold.errors import InputError

Reading = Literal["text", "number", "as it is"]

_TOKEN = re.compile(
    r"""(?i:(?:date|timestamp)\s*(?='))?(?P<text>'(?:[^']|'')*')
    |(?P<quoted>"(?:[^"]|"")+"|`[^`]+`)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!\w))
    |(?P<word>\w+(?:\.\w+)*)(?P<call>(?=\s*\())?
    |(?P<sign>[<>=!~*|]+|\S)""",
    re.VERBOSE,
)
_KEYWORDS = {"AND", "OR", "NOT", "IN", "IS", "NULL", "LIKE", "ILIKE", "BETWEEN", "TRUE", "FALSE"}
# Polars has more, but those can read other rows, such as later ones, or files.
_OF_TEXT = ("LOWER", "UPPER", "TRIM", "LENGTH", "LEFT", "RIGHT", "SUBSTR", "STARTS_WITH", "ENDS_WITH")
FUNCTIONS = (*_OF_TEXT, "ABS", "ROUND", "FLOOR", "CEIL", "LN", "SQRT", "LEAST", "GREATEST", "COALESCE")


class _Token(NamedTuple):
    kind: str
    value: str
    start: int


class Literals(NamedTuple):
    """What a column `holds`, and how text is `written` as one of those in SQL. That may raise ValueError."""

    holds: str
    written: Callable[[str], str]


class ParsedCondition(NamedTuple):
    """`holds` is over the keys of `inputs`, each of which stands for a column and the way to read it.

    >>> found = parse('''"Reason code" = 10.4 OR "Reason code" LIKE 'F%' ''', "--fraud-if")
    >>> list(found.inputs.values())
    [('Reason code', 'number'), ('Reason code', 'text')]
    """

    holds: pl.Expr
    inputs: dict[str, tuple[str, Reading]]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.inputs.values()))


def parse(text: str, flag: str, literals: Mapping[str, Literals] | None = None) -> ParsedCondition:
    """A blank makes a comparison unknown, and a condition that is unknown does not hold.

    Text that is compared with a column in `literals` is read as that column's values are.
    """
    tokens, inputs, words = list(_tokens(text, flag)), dict[str, tuple[str, Reading]](), []
    for part in _comparisons(tokens):
        part = _typed(part, literals or {}, setting(flag, text))
        reading, terms = _reading(part), [t for t in part if t.value not in ("(", ")", "AND", "OR", "NOT")]
        for token in part:
            word = token.value
            if token.kind == "column":
                # Conditions that read a column alike give it the same key.
                inputs[word := f"c{f'{reading} {token.value}'.encode(errors='replace').hex()}"] = (
                    token.value,
                    reading,
                )
                word = f"({word} <> 0)" if len(terms) == 1 else word
            elif token.kind == "text" and reading == "number":
                word = word.strip("'")
            words.append(word)
    try:
        # Without the brackets, a stray last word would pass for an alias.
        return ParsedCondition(pl.sql_expr(f"({' '.join(words)})").fill_null(False), inputs)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{setting(flag, text)} cannot be read {_place(text, tokens)}. Write it as after WHERE in SQL, "
            "with plain signs and numbers (AND, >=, 1000.5), text in straight single quotes, and a name that "
            "has spaces in double quotes."
        ) from None


def not_a_condition(text: str, flag: str, error: Exception) -> InputError:
    """For what Polars raised on applying it."""
    cause = str(error).partition("\n")[0].rstrip(".")
    return InputError(
        f"{setting(flag, text)} is not true or false of a row: {cause}. Compare like with like."
    )


def setting(flag: str, text: str) -> str:
    """A flag and its condition for a message, ready for the shell."""
    plain = "'" in text and not re.search(r"[$`\\!]", text)
    return "`{} {}`".format(flag, '"{}"'.format(text.replace('"', '\\"')) if plain else shlex.quote(text))


def identifier(name: str) -> str:
    bare = re.fullmatch(r"[A-Za-z_]\w*", name) and name.upper() not in _KEYWORDS
    return name if bare else '"{}"'.format(name.replace('"', '""'))


def one_of(name: str, values: Iterable[str]) -> str:
    """The condition that a column has one of these values.

    >>> print(one_of("Case reason", ["fraud", "didn't order"]))
    "Case reason" IN ('fraud', 'didn''t order')
    """
    quoted = ["'{}'".format(value.replace("'", "''")) for value in values]
    return identifier(name) + (f" = {quoted[0]}" if len(quoted) == 1 else f" IN ({', '.join(quoted)})")


def _tokens(text: str, flag: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text):
        kind = next(kind for kind, value in found.groupdict().items() if value)
        value = found[kind]
        if kind == "quoted":
            kind, value = "column", value[1:-1].replace('""', '"')
        elif kind == "word" and (value.upper() in _KEYWORDS or found["call"] is not None):
            if (value := value.upper()) not in (*_KEYWORDS, *FUNCTIONS):
                raise InputError(
                    f"{setting(flag, text)} calls {found[kind]}, and the functions are "
                    f"{', '.join(FUNCTIONS)}. If that starts a column's name, put the name in double quotes."
                )
        elif kind == "word":
            kind = "column"
        yield _Token(kind, value, found.start())


def _comparisons(tokens: list[_Token]) -> Iterator[list[_Token]]:
    """The stretches from one AND or OR to the next."""
    part, between = list[_Token](), False
    for token in tokens:
        if token.kind == "word" and token.value in ("AND", "OR") and not between:
            yield part
            part = []
        if token.kind == "word" and token.value in ("BETWEEN", "AND"):
            between = token.value == "BETWEEN"
        part.append(token)
    yield part


def _typed(part: list[_Token], literals: Mapping[str, Literals], whole: str) -> list[_Token]:
    columns = [token.value for token in part if token.kind == "column"]
    words = [token.value for token in part if token.kind in ("word", "sign")]
    of_text = any(word in (*_OF_TEXT, "||", "LIKE", "ILIKE") or "~" in word for word in words)
    if of_text or not columns or not all(name in literals for name in columns):
        return part
    holds, written = literals[columns[0]]

    def typed(token: _Token) -> _Token:
        try:
            value = written(token.value.strip("'").strip())
        except ValueError:
            raise InputError(
                f"{whole} compares {token.value} with {columns[0]}, which holds {holds}."
            ) from None
        return _Token("text" if value.startswith("'") else "number", value, token.start)

    return [typed(token) if token.kind == "text" else token for token in part]


def _reading(part: list[_Token]) -> Reading:
    words = {token.value for token in part if token.kind in ("word", "sign")}
    texts = [token.value for token in part if token.kind == "text"]
    if words & {*_OF_TEXT, "||"}:
        return "text"
    if texts:  # '300' is above '1000' as text, which nobody means
        ordered = words & {"<", "<=", ">", ">=", "BETWEEN"}
        return "number" if ordered and all(re.fullmatch(r"'-?[0-9.]+'", text) for text in texts) else "text"
    numeric = words & {"TRUE", "FALSE", *FUNCTIONS, *"+-*/%"} or any(t.kind == "number" for t in part)
    return "as it is" if not numeric and words - {"(", ")", "AND", "OR", "NOT"} else "number"


def _place(text: str, tokens: list[_Token]) -> str:
    """Where the parser stops. Only whole statements report that, so the columns are blanked out in one."""
    line = ""
    for token in tokens:
        line = line.ljust(token.start) + {"column": "c", "text": "''"}.get(token.kind, token.value)
    try:
        pl.SQLContext().execute(f"SELECT 1 WHERE\n{line}")
    except pl.exceptions.PolarsError as error:
        if found := re.search(r"Line: 2, Column: ([0-9]+)", str(error)):
            return f"from character {found[1]}, at {text[int(found[1]) - 1 :][:20]!r}"
    return "to its end"
