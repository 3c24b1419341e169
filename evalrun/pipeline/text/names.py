"""Finds the names in a sentence by their capitals, quotes or script."""

import regex

_CAPITALISED = r"\p{Lu}[\w&]*(?:[-'’.]\w{2,})*"
_JOINT = r"(?: (?:of|of the|de|del|da|di|van|von|der|la|le|du)|(?<=\b\p{Lu})\.)"
_NAME = regex.compile(
    rf"(?<!\w){_CAPITALISED}(?:{_JOINT}? {_CAPITALISED}"
    r"| \d{1,3}\b(?![,.]\d))*"
    r"|[\p{Katakana}ー]{3,}|(?<=[《「])[^《》「」]{2,20}(?=[》」])"
)
_FUNCTION_WORDS = regex.compile(
    r"^(?:(?:The|An?|In|On|At|By|For|From|With|As|Of|To|After|Before|When|While|Since|Although|Because|If|But"
    r"|And|So|Then|It|Its|He|His|She|Her|They|Their|We|I|This|That|These|Those|There|Each|Every|All|Both|No|Only"
    r"|Who|What|Which|Where|Why|How|Is|Are|Was|Were|Do|Does|Did|Can|Has|Have|During|However"
    r"|Without|Dr|Mr|Mrs|Ms|Prof)(?: |$))+"
)


def names(text: str) -> list[str]:
    """In order of appearance. A common word that opens a sentence may be among them."""
    return [name for found in _NAME.findall(text) if len(name := _FUNCTION_WORDS.sub("", found)) > 1]
