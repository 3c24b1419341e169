"""Reads the parts of a case's `expected` that may be written in several ways."""

import unicodedata

from evalrun.records.suite import Case

STEP_KEYS = ("tools", "forbiddenTools", "agent", "maxSteps")


def expects_of_steps(case: Case) -> bool:
    return not case.expected.keys().isdisjoint(STEP_KEYS)


def references(case: Case) -> list[str]:
    """The acceptable answers."""
    written = case.expected.get("answer") or []
    return [written] if isinstance(written, str) else list(written)


def evidence(case: Case) -> list[list[str]]:
    """The quotes that must be retrieved, each as its alternatives."""
    return [_alternatives(item) for item in case.expected.get("evidence", ())]


def document_grades(case: Case) -> dict[str, float]:
    """The grade of each expected document, by id. Above 0 is relevant."""
    written = case.expected.get("documents") or {}
    if isinstance(written, dict):
        return written
    return {document: 1.0 for item in written for document in _alternatives(item)}


def relevant_documents(case: Case) -> list[str]:
    if "documents" not in case.expected:
        return []
    return [document for document, grade in document_grades(case).items() if grade > 0]


def same_form(document: str) -> str:
    """An id as it is compared. A Mac spells the "é" of a file's name as two characters."""
    return document if document.isascii() else unicodedata.normalize("NFC", document)


def document_groups(case: Case) -> tuple[list[list[str]], list[float]]:
    """The relevant documents, each as its alternatives, and their grades."""
    written = case.expected.get("documents") or []
    if isinstance(written, dict):
        relevant = relevant_documents(case)
        return [[same_form(document)] for document in relevant], [written[document] for document in relevant]
    groups = [list(map(same_form, _alternatives(item))) for item in written]
    return groups, [1.0] * len(groups)


def _alternatives(item: str | list[str]) -> list[str]:
    return [item] if isinstance(item, str) else item
