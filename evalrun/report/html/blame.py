"""What it means for a failed trial to be blamed on a stage."""

_MEANINGS = {
    "suite": "The case asks for text that the suite's documents do not hold, so no system could pass it.",
    "intent": "The question was misread: an expected intent is missing.",
    "retrieval": "The passages were wrong: what the answer needs was not retrieved, or something unwanted was.",
    "answer": "The answer was wrong, and no fault was found in the passages.",
    "unknown": "The case does not say enough to tell a fault of retrieval from one of the answer.",
    "options": "The right agent was not among those offered.",
    "format": "The reply was not well formed.",
}


def meaning_of(stage: str) -> str:
    """A user's own driver may name any stage."""
    return _MEANINGS.get(stage) or f"The fault is in the {stage} stage."
