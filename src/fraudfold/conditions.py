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
KEYWORDS = {"AND", "OR", "NOT", "IN", "IS", "NULL", "LIKE", "ILIKE", "BETWEEN", "TRUE", "FALSE"}
# Polars has more, but those can read other rows, such as later ones, or files.
_OF_TEXT = ("LOWER", "UPPER", "TRIM", "LENGTH", "LEFT", "RIGHT", "SUBSTR", "STARTS_WITH", "ENDS_WITH")
FUNCTIONS = (*_OF_TEXT, "ABS", "ROUND", "FLOOR", "CEIL", "LN", "SQRT", "LEAST", "GREATEST", "COALESCE")
_PREFIXES = {("sign", "-"), ("sign", "+"), *(("word", name) for name in FUNCTIONS)}
# What goes round the term after each of these. Polars would give infinity or NaN, which are above every
# number, where a blank is meant; and it would round and wrap whole numbers.
_GUARDS = {
    "/": ("/ NULLIF(CAST(", "AS DOUBLE), 0)"),
    "%": ("% NULLIF(", ", 0)"),
    "LN": ("LN(NULLIF(GREATEST(", ", 0), 0))"),
    "SQRT": ("NULLIF(SQRT", ", SQRT(-1.0))"),
    "LENGTH": ("CAST(LENGTH", "AS BIGINT)"),
}


class _Token(NamedTuple):
    kind: str
    value: str
    start: int
    measured: bool = False  # it is inside LENGTH


class Literals(NamedTuple):
    """What a column `holds`, and how text is `written` as one of those in SQL. That may raise ValueError."""

    holds: str
    written: Callable[[str], str]


class ParsedCondition(NamedTuple):
    """`value` is over the keys of `inputs`, each of which stands for a column and the way to read it.

    `shown` are the columns of which more than the length is read.

    >>> found = parse('''"Reason code" = 10.4 OR "Reason code" LIKE 'F%' ''', "--fraud-if")
    >>> list(found.inputs.values())
    [('Reason code', 'number'), ('Reason code', 'text')]
    """

    value: pl.Expr
    inputs: dict[str, tuple[str, Reading]]
    shown: set[str]

    @property
    def holds(self) -> pl.Expr:
        return self.value.fill_null(False)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.inputs.values()))


def parse(
    text: str, flag: str, literals: Mapping[str, Literals] | None = None, *, any_value: bool = False
) -> ParsedCondition:
    """A blank makes a comparison unknown, and a condition that is unknown does not hold.

    Text that is compared with a column in `literals` is read as that column's values are.
    A name alone asks whether it is other than zero, unless the text may have `any_value`.
    """
    tokens, inputs, words = _measured(list(_tokens(text, flag))), dict[str, tuple[str, Reading]](), []
    copied = any_value and sum(token[:2] not in (("sign", "("), ("sign", ")")) for token in tokens) == 1
    for part in _comparisons(tokens):
        part = _typed(part, literals or {}, setting(flag, text))
        terms = [t for t in part if t.value not in ("(", ")", "AND", "OR", "NOT")]
        of_part: Reading = "as it is" if copied else _reading(part)
        for token in part:
            word, reading = token.value, "text" if token.measured else of_part
            if token.kind == "column":
                # Conditions that read a column alike give it the same key.
                word = f"c{f'{reading} {token.value}'.encode(errors='replace').hex()}"
                inputs[word] = token.value, reading
                word = f"({word} <> 0)" if len(terms) == 1 and not copied else word
            elif token.kind == "text" and reading == "number":
                word = word.strip("'")
            words.append(word)
    shown = {token.value for token in tokens if token.kind == "column" and not token.measured}
    try:
        # Without the brackets, a stray last word would pass for an alias.
        return ParsedCondition(pl.sql_expr(f"({_guarded(tokens, words)})"), inputs, shown)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{setting(flag, text)} cannot be read {_place(text, tokens)}. Write it as after WHERE in SQL, "
            "with plain signs and numbers (AND, >=, 1000.5), text in straight single quotes, and a name that "
            "has spaces in double quotes."
        ) from None


def not_a_condition(text: str, flag: str, error: BaseException | str) -> InputError:
    """For what Polars raised on applying it."""
    return InputError(
        f"{setting(flag, text)} is not true or false of a row: {cause_of(error)}. Compare like with like."
    )


def cause_of(error: BaseException | str) -> str:
    return str(error).partition("\n")[0].rstrip(".")


def setting(flag: str, text: str) -> str:
    """A flag and its condition for a message, ready for the shell."""
    plain = "'" in text and not re.search(r"[$`\\!]", text)
    return "`{} {}`".format(flag, '"{}"'.format(text.replace('"', '\\"')) if plain else shlex.quote(text))


def identifier(name: str) -> str:
    bare = re.fullmatch(r"[A-Za-z_]\w*", name) and name.upper() not in KEYWORDS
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
        if kind == "sign" and text.startswith(("--", "#"), found.start()):
            raise InputError(
                f"{setting(flag, text)} has a comment, which a condition cannot. If that is part of a "
                "column's name, put the name in double quotes."
            )
        if kind == "quoted":
            kind, value = "column", value[1:-1].replace('""', '"')
        elif kind == "word" and (value.upper() in KEYWORDS or found["call"] is not None):
            if (value := value.upper()) not in (*KEYWORDS, *FUNCTIONS):
                raise InputError(
                    f"{setting(flag, text)} calls {found[kind]}, and the functions are "
                    f"{', '.join(FUNCTIONS)}. If that starts a column's name, put the name in double quotes."
                )
        elif kind == "word":
            kind = "column"
        yield _Token(kind, value, found.start())


def _term_end(tokens: list[_Token], start: int) -> int:
    """The place of the last token of the term there: a signed name or number, a call, or brackets."""
    depth = 0
    for place in range(start, len(tokens)):
        kind, value = tokens[place][:2]
        depth += (value == "(") - (value == ")") if kind == "sign" else 0
        if depth <= 0 and (kind, value) not in _PREFIXES:
            return place
    return len(tokens) - 1


def _measured(tokens: list[_Token]) -> list[_Token]:
    calls = (place for place, token in enumerate(tokens) if token[:2] == ("word", "LENGTH"))
    inside = {place for call in calls for place in range(call + 1, _term_end(tokens, call) + 1)}
    return [token._replace(measured=place in inside) for place, token in enumerate(tokens)]


def _guarded(tokens: list[_Token], words: list[str]) -> str:
    """The SQL of these words, one for each token."""
    after = [""] * len(tokens)
    for place, token in enumerate(tokens):
        if token.kind in ("word", "sign") and token.value in _GUARDS:
            words[place], closing = _GUARDS[token.value]
            end = _term_end(tokens, place + 1)
            after[end] = f" {closing}{after[end]}"
    return " ".join(map(str.__add__, words, after))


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
    part = [token for token in part if not token.measured]
    words = {token.value for token in part if token.kind in ("word", "sign")}
    texts = [token.value for token in part if token.kind == "text"]
    if words & {*_OF_TEXT, "||"} - {"LENGTH"}:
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
