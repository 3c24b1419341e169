"""The text of a PDF."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evalrun.base.errors import UsageError, describe
from evalrun.base.jsonio import well_formed
from evalrun.base.limits import MAX_PDF_PAGES, MAX_PDF_UNPACKED_BYTES
from evalrun.base.text import excerpt
from evalrun.loading.decoding import missing_extra, shown

_PACKAGES = '"pypdf[crypto]"'
_SOFT_HYPHEN = re.compile("\xad\\s*")
_BROKEN_WORD = re.compile(r"(?<!\w)([^\W\d_]++)[-‐] *\n\s*+(?=([^\W\d_]+))")
_WORD = re.compile(r"[^\W\d_]++(?:[-‐][^\W\d_]++)*+")
# These keep their hyphen in English, and hardly ever start a word without one.
_HYPHENATED_STARTS = frozenset({"self", "well", "non", "half", "third", "full", "long", "short", "high", "low"})
_LIGATURE = re.compile("[\ufb00-\ufb06]")


def read_pdf(path: Path) -> str:
    """Raises UsageError."""
    name = shown(path)
    try:
        import pypdf
    except ImportError:
        raise missing_extra(name, "a PDF", "pdf", _PACKAGES) from None

    if not path.stat().st_size:
        return ""
    # It logs each flaw that it mends, without the file's name.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        pages = pypdf.PdfReader(path).pages
        _check_limits(pages, name)
        text = "\n\n".join(page.extract_text() for page in pages)
    except (UsageError, OSError):
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise UsageError(f"{name}: is locked with a password. Save a copy without one.") from None
    except pypdf.errors.DependencyError:
        raise missing_extra(name, "a PDF that is encrypted with AES", "pdf", _PACKAGES) from None
    except pypdf.errors.LimitReachedError:
        raise _too_large(name) from None
    except Exception as error:
        cause = excerpt(describe(error), 100)
        raise UsageError(f"{name}: cannot be read as a PDF ({cause}). Export it again, or move it away.") from None
    text = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), well_formed(text))
    return with_whole_words(text)


def with_whole_words(text: str) -> str:
    """Joins the words that are broken at a line's end. The rest of the text tells whether a hyphen belongs there."""
    text = _SOFT_HYPHEN.sub("", text)
    whole = set(_WORD.findall(_BROKEN_WORD.sub("0", text).casefold().replace("‐", "-")))

    def join(broken: re.Match[str]) -> str:
        start, rest = broken[1], broken[2]
        if (start + rest).casefold() in whole:
            return start
        if rest in ("and", "or", "und", "oder"):  # As in "pre- and post-war".
            return f"{start}- "
        is_compound = (
            f"{start}-{rest}".casefold() in whole
            or text[broken.start() - 1 : broken.start()] == "-"
            or rest[0].isupper() != start[-1].isupper()
            or len(start) == 1
            or (start.casefold() in _HYPHENATED_STARTS and len(rest) > 3)
        )
        return f"{start}-" if is_compound else start

    return _BROKEN_WORD.sub(join, text)


def _check_limits(pages: Any, name: str) -> None:
    """Before any text is extracted, which takes far longer than unpacking."""
    if len(pages) > MAX_PDF_PAGES:
        raise UsageError(f"{name}: has {len(pages):,} pages, over the limit of {MAX_PDF_PAGES:,}. Split it.")
    unpacked = 0
    for page in pages:
        for stream in _drawing_streams(page):
            unpacked += len(stream.get_data())
            if unpacked > MAX_PDF_UNPACKED_BYTES:
                raise _too_large(name)


def _drawing_streams(page: Any) -> Iterator[Any]:
    """The page's own, and those of the forms that it can draw. Images are never unpacked."""
    contents = _entry(page, "/Contents")
    for part in contents if isinstance(contents, list) else [contents]:
        if hasattr(part, "get_object") and hasattr(stream := part.get_object(), "get_data"):
            yield stream
    holders, seen = [page], set()
    while holders:
        for reference in _entry(_entry(holders.pop(), "/Resources"), "/XObject").values():
            drawn = reference.get_object()
            if _entry(drawn, "/Subtype") == "/Form" and id(drawn) not in seen:
                seen.add(id(drawn))
                holders.append(drawn)
                yield drawn


def _entry(holder: Any, key: str) -> Any:
    """Indexing follows a reference to its object, and `get` does not."""
    value = holder[key] if isinstance(holder, dict) and key in holder else None
    return value if isinstance(value, dict | list | str) else {}


def _too_large(name: str) -> UsageError:
    return UsageError(f"{name}: its pages unpack to over the limit of {MAX_PDF_UNPACKED_BYTES >> 20} MB. Split it.")
