"""The marks that models and platforms put around reasoning. Every pattern takes linear time."""

import re

from evalrun.base.patterns import pattern

_WORD = r"(?:think|thinking|thought|thoughts|reasoning|scratchpad)"
# A mark opens reasoning, unless one of its named groups matches.
_MARK = pattern(
    rf"<(?P<closes>/)?(?:\w{{1,12}}:)?{_WORD}(?:\s[^<>]{{0,200}})?(?<!/)>"
    r"|\[(?P<bracket_closes>/)?(?-i:THINK)\]"
    r"|◁(?P<triangle_closes>/)?think▷"
    r"|<\|(?:begin_of_thought|start_thinking|(?P<token_closes>end_of_thought|end_thinking))\|>"
    r"|<\|channel>thought|(?P<channel_closes><channel\|>)",
    re.IGNORECASE,
)
# What some of those models put around the answer itself.
_ANSWER_MARK = pattern(r"<\|(?:begin_of_solution|end_of_solution|START_RESPONSE|END_RESPONSE)\|>")
# Dify and Open WebUI fold reasoning into a <details> element.
_DETAILS = pattern(
    r"""<details(?:[^<>]{0,300}type=["']reasoning["'][^<>]{0,300}>"""
    r"|[^<>]{0,300}>\s*+<summary[^<>]{0,300}>\W{0,20}(?:think|thought|reasoning))",
    re.IGNORECASE,
)
_DETAILS_END = pattern(r"</details>", re.IGNORECASE)
# gpt-oss speaks in channels. A server that drops their special tokens leaves "analysis…assistantfinal…".
_CHANNEL = pattern(r"<\|channel\|>\s*+(\w++)")
_FINAL_CHANNEL = pattern(r"<\|channel\|>\s*+final\b(?:[^<]{0,40}(?:<\|constrain\|>[^<]{0,40})?<\|message\|>)?")
_CHANNEL_END = pattern(r"<\|(?:return|end|call|start)\|>")
_BARE_FINAL = "assistantfinal"
_BARE_ANALYSIS = pattern(r"\s*+(?:assistant)?analysis[A-Z]")


def may_hold_reasoning(text: str) -> bool:
    return "<" in text or "THINK]" in text or "▷" in text or "analysis" in text or _BARE_FINAL in text


def without_reasoning(text: str) -> str:
    """Reasoning that never closes runs to the end, and one that never opened runs from the start."""
    answer = _ANSWER_MARK.sub("", _outside_marks(_outside_details(_final_channel(text))))
    return text if answer == text else answer.strip()


def _final_channel(text: str) -> str:
    if _CHANNEL.search(text):
        finals = list(_FINAL_CHANNEL.finditer(text))
        return _CHANNEL_END.split(text[finals[-1].end() :], maxsplit=1)[0] if finals else ""
    if _BARE_FINAL in text:
        return text.rpartition(_BARE_FINAL)[2]
    return "" if _BARE_ANALYSIS.match(text) else text


def _outside_details(text: str) -> str:
    kept, position = [], 0
    while start := _DETAILS.search(text, position):
        kept.append(text[position : start.start()])
        end = _DETAILS_END.search(text, start.end())
        position = end.end() if end else len(text)
    return "".join([*kept, text[position:]])


def _outside_marks(text: str) -> str:
    kept: list[str] = []
    depth = position = 0
    for mark in _MARK.finditer(text):
        is_closing = mark.lastgroup is not None
        if not is_closing:
            if not depth:
                kept.append(text[position : mark.start()])
            depth += 1
        elif depth:
            depth -= 1
        else:
            kept.clear()
        position = mark.end()
    if not depth:
        kept.append(text[position:])
    return "".join(kept)
