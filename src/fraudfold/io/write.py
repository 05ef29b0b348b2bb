"""Tables written whole or not at all, and safe to open in a spreadsheet."""

import os
from pathlib import Path

import polars as pl
import polars.selectors as cs

from fraudfold.atomic import check_writable, temporary_folder, writing
from fraudfold.errors import InputError

_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet")
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"  # noqa: RUF001 (Excel also takes the full-width signs)
_SIGNED_NUMBER = r"^[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def check_table_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that `write_table` could not write, before the work that fills it."""
    target = Path(path).expanduser()
    if not target.name.lower().endswith(_SUFFIXES):
        raise InputError(f"Cannot tell the format of {path}. End its name with {', '.join(_SUFFIXES)}.")
    with writing(path):
        if target.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
        check_writable(target)
    return target


def write_table(
    frame: pl.DataFrame | pl.LazyFrame,
    path: str | os.PathLike[str],
    *,
    metadata: dict[str, str] | None = None,
) -> None:
    """Write CSV or TSV, plain or gzipped, or Parquet, as the suffix says.

    In CSV and TSV, text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    target = check_table_path(path)
    name = target.name.lower()
    with writing(path), temporary_folder(target.parent) as hidden:
        draft = hidden / "table"
        # Polars takes only paths that are valid Unicode, but any open file.
        with draft.open("wb") as file:
            try:
                if name.endswith(".parquet"):
                    frame.lazy().sink_parquet(file, metadata=metadata)
                else:
                    _inert(frame.lazy()).sink_csv(
                        file,
                        separator="\t" if name.removesuffix(".gz").endswith(".tsv") else ",",
                        compression="gzip" if name.endswith(".gz") else "uncompressed",
                        check_extension=False,
                    )
            except pl.exceptions.PolarsError as error:
                raise InputError(f"Cannot write {path}: {str(error).splitlines()[0]}") from None
        draft.replace(target)


def _inert(frame: pl.LazyFrame) -> pl.LazyFrame:
    def guarded(text: pl.Expr) -> pl.Expr:
        risky = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
        return pl.when(risky).then("'" + text).otherwise(text)

    names = frame.collect_schema().names()
    headers = pl.DataFrame({"name": names}, schema={"name": pl.String}).select(guarded(pl.col("name")))
    texts = cs.string(include_categorical=True) | cs.enum()
    renamed = dict(zip(names, headers.to_series(), strict=True))
    return frame.with_columns(guarded(texts.cast(pl.String)).name.keep()).rename(renamed)
