"""A suite's documents."""

from evalrun.base.jsonio import Record


class Document(Record):
    id: str
    title: str
    text: str
    """Plain text or Markdown."""


class Corpus(Record):
    """Its files are listed when the suite is loaded, and read only if something needs their text."""

    name: str
    """The folder, glob or file, for messages."""
    files: dict[str, str]
    """By its path inside the folder, where each file is."""
    documents: list[Document] | None = None
    """None until the files are read."""
    problems: list[str] = []
    """What could not be read, each with its remedy."""
