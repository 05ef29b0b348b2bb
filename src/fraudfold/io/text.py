"""The text in a file: unpacked, and in UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import charset_normalizer

from fraudfold.errors import InputError
from fraudfold.findings import Finding, FindingType
from fraudfold.io.source_file import FORMATS

LARGEST_TEXT = 8_000_000_000
MOST_PACKED = 200  # exports shrink 3 to 30 times

ENCODING_ASSUMED = FindingType(
    "encoding_assumed",
    "Text that is not Unicode was taken to be Western European",
    "{name} does not say which alphabet it uses, and is read as Western European (Windows-1252)[, which "
    "gives text such as {example}].",
    "If its letters come out wrong, name the file's encoding, as in --encoding cp1250.",
    "note",
)


def unpacked(path: Path, name: str, magic: bytes) -> bytes:
    def only_member(_: Path) -> Any:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
            if len(members) != 1 or members[0].flag_bits & 1:
                raise InputError(f"{name} is an archive of several files, or is encrypted. Unpack it first.")
            return archive.open(members[0])

    openers: dict[bytes, Callable[[Path], Any]] = {
        b"\x1f\x8b": gzip.open,
        b"BZh": bz2.open,
        b"\xfd7zXZ": lzma.open,
        b"PK\x03\x04": only_member,
    }
    opener = next((opener for start, opener in openers.items() if magic.startswith(start)), None)
    if opener is None:
        check_size(path.stat().st_size, path, name)
        return path.read_bytes()
    text = io.BytesIO()
    with opener(path) as packed:
        while block := packed.read(1 << 24):
            check_size(text.tell() + text.write(block), path, name)
    return text.getvalue()


def check_size(size: int, path: Path, name: str) -> None:
    limit = min(LARGEST_TEXT, max(100_000_000, MOST_PACKED * path.stat().st_size))
    if size > limit:
        raise InputError(
            f"{name} holds over {limit / 1e6:,.0f} MB of text. The limit is {LARGEST_TEXT / 1e9:.0f} GB, "
            f"and {MOST_PACKED} times the packed size. Convert it to Parquet."
        )


def decoded(raw: bytes, name: str, encoding: str | None) -> tuple[bytes, list[Finding]]:
    """The text in UTF-8, and what was assumed to get it. `encoding` is as `codec_named` gives it."""
    # A named encoding is believed however odd the text. Otherwise the threshold lets N°12 through, but not
    # another alphabet read as Windows-1252. The one step is the start, which has the column names.
    matches = charset_normalizer.from_bytes(
        raw,
        cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"],
        threshold=math.inf if encoding else 1.0,
        steps=1,
        chunk_size=4096,
    )
    # Other text is not valid Unicode by chance, though "8 €" misread as Windows-1252 can score as tidier.
    match = min(matches, key=lambda each: each.encoding == "cp1252", default=None)
    if match is not None:
        text = raw if match.encoding == "utf_8" else str(match).encode()
        if b"\0" not in text[:4096].partition(b"\n")[0]:
            if encoding or match.encoding != "cp1252":
                return text, []
            word = re.search(r"[^\W\d]{0,12}[^\0-\x7f]\w{0,12}", str(match)[:1_000_000])
            return text, [ENCODING_ASSUMED(name=name, example=word and repr(word[0]))]
    if encoding:
        raise InputError(
            f"`--encoding {encoding}` does not decode {name}. Name its own encoding, or save it as UTF-8 CSV."
        )
    raise InputError(
        f"{name} is not {FORMATS}, or its text is not UTF-8, UTF-16 or Windows-1252. Name its encoding, "
        "such as `--encoding cp1251` for Cyrillic, or save it as UTF-8 CSV."
    )


def codec_named(encoding: str) -> str:
    """Python's name for an encoding of text."""
    try:
        "".encode(str(encoding))  # refuses codecs that are not for text too, such as hex
        return codecs.lookup(str(encoding)).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise InputError(
            f"`--encoding {encoding}` is not a known encoding. Use a name such as utf-8, cp1251, iso-8859-2, "
            "gbk or shift_jis."
        ) from None
