"""Reads a file's text, however it was saved."""

import codecs
import re
from collections.abc import Callable
from pathlib import Path

from evalrun.base.errors import UsageError, nearest
from evalrun.base.limits import MAX_FILE_BYTES, MAX_UNPACKED_BYTES

Warn = Callable[[str], None]

files_read: set[Path] = set()
"""Every input so far, so that no report is written over one."""

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LEGACY = ["cp1252", "cp1251", "cp1250", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8_r", "mac_roman"]
_LEGACY += ["cp932", "gb18030", "big5", "cp949", "euc_jp"]
_RESAVE = "Save it as UTF-8 text."


def shown(path: Path) -> str:
    """The path as the user would type it."""
    absolute = path.absolute()
    return str(absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else path)


def missing_extra(name: str, kind: str, extra: str, packages: str) -> UsageError:
    return UsageError(f"{name}: reading {kind} needs the {extra} extra. Run: pip install {packages}")


def unpacks_too_large(name: str) -> UsageError:
    return UsageError(f"{name}: unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB. Split it.")


def not_found(path: Path, kind: str) -> UsageError:
    siblings = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    match = nearest(path.name, siblings)
    remedy = f'Did you mean "{match}"?' if match else "Create it, or correct the name."
    return UsageError(f"{shown(path)}: no such {kind}. {remedy}")


def unicode_encoding(start: bytes) -> str:
    """The Unicode encoding that a file's first bytes point to."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) // 20, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def read_text(path: Path, warn: Warn) -> str:
    """The file's text, with `\\n` line ends and no byte-order mark."""
    name, data = shown(path), read_bytes(path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-", b"{\\rtf")):
        raise UsageError(f"{name}: this is an office document or an archive, not text. Export it as UTF-8.")
    encoding = unicode_encoding(data[:2000])
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        guess = _legacy_encoding(data) if encoding == "utf-8" else None
        if guess is None:
            raise UsageError(f"{name}: line {line}: the encoding is damaged, mixed or unclear. {_RESAVE}") from None
        warn(f"{name} is not UTF-8 (see line {line}), and was read as {guess}. {_RESAVE}")
        text = data.decode(guess)
    del data  # Mending the line ends copies the text, and three copies of a large file are one too many.
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(f"{name}: line {line}: holds a NUL byte, so it is not plain text. {_RESAVE}")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def read_bytes(path: Path) -> bytes:
    """The bytes of a file that is within the size limit. It is noted in `files_read`."""
    try:
        if path.is_dir():
            raise UsageError(f"{shown(path)}: is a folder. Name a file.")
        if not path.exists():
            raise not_found(path, "file")
        if not path.is_file():
            raise UsageError(f"{shown(path)}: is not a regular file. Name one.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{shown(path)}: is over the limit of {MAX_FILE_BYTES >> 20} MB a file. Split it.")
        files_read.add(path.resolve())
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{shown(path)}: cannot be read ({error.strerror}). Check its permissions.") from None


def _legacy_encoding(data: bytes) -> str | None:
    valid = data.decode("utf-8", "ignore")
    strays = len(data) - len(valid.encode())
    if len(valid) - len(valid.encode("ascii", "ignore")) >= strays:
        return None  # UTF-8 with stray bytes: no single encoding reads all of it rightly.
    if _looks_western(data):
        return "cp1252"

    from charset_normalizer import from_bytes

    # Keys and punctuation would drown the few words that tell encodings apart.
    telling = b" ".join(word for word in data[:2_000_000].split() if not word.isascii())
    for match in from_bytes(telling, cp_isolation=_LEGACY):
        try:
            data.decode(match.encoding)
        except UnicodeDecodeError:
            continue
        return match.encoding
    return None


def _looks_western(data: bytes) -> bool:
    """Detectors mistake a few accents for other code pages, so the commonest case is settled here."""
    try:
        text = data[:2_000_000].decode("cp1252")
        data.decode("cp1252")
    except UnicodeDecodeError:
        return False
    other_script = r"[À-ÿ]{3}|[^\x00-\x7f]{4}"
    symbol_in_word = r"[A-Za-z][^\x00-\x7fÀ-ÿ’‘–—…\xa0\xad´·œŒ][a-z]|[a-z][À-Þ]"
    return not re.search(f"{other_script}|{symbol_in_word}", text)
