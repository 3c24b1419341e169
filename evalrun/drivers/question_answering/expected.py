"""The parts of `expected` that may be written in two ways."""

from evalrun.records.suite import Case


def references(case: Case) -> list[str]:
    """The acceptable answers."""
    written = case.expected.get("answer") or []
    return [written] if isinstance(written, str) else list(written)


def document_grades(case: Case) -> dict[str, float]:
    """By id. A grade above 0 is relevant."""
    written = case.expected.get("documents") or {}
    return written if isinstance(written, dict) else dict.fromkeys(written, 1.0)


def relevant_documents(case: Case) -> list[str]:
    if "documents" not in case.expected:
        return []
    return [document for document, grade in document_grades(case).items() if grade > 0]
