"""The id of a question that has none, on which test sets, recorded outputs and `import` agree."""

import re
import unicodedata

from evalrun.base.jsonio import digest


def plain_input(text: str) -> str:
    """The same for one question however a spreadsheet or an editor saved it."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def id_from_input(text: str) -> str:
    """Its first words and a digest: `who-keeps-the-north-5f3a9c1e`."""
    text = plain_input(text)
    words = "-".join(re.findall(r"\w+", text[:60].casefold()))
    if len(words) > 20:
        words = words[:21].rpartition("-")[0] or words[:12]
    return f"{words or 'q'}-{digest(text)[:8]}"
