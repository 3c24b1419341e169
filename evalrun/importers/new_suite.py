"""A suite that is about to be written, and the writing of it."""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from evalrun.base.errors import StorageError, UsageError, listing
from evalrun.base.jsonio import Json, digest, encode
from evalrun.base.schema import as_json
from evalrun.base.text import excerpt, plural
from evalrun.drivers.question_answering.questions import QuestionSpec
from evalrun.loading.decoding import shown
from evalrun.loading.made_ids import id_from_input
from evalrun.loading.validation import validated

SETTINGS_FILE = "evalrun.yaml"
_SETTINGS = """\
# Scores the responses that came with the data set. Name this file with --config,
# or copy the target into your own settings, with the path from there.
targets:
  imported: {type: recorded, file: outputs.jsonl}
defaultTarget: imported
"""


@dataclass
class NewSuite:
    kind: str
    """What the source was recognised as."""
    keys: Json = field(default_factory=dict)
    """Those of eval.json."""
    cases: dict[str, Json] = field(default_factory=dict)
    outputs: dict[str, Json] = field(default_factory=dict)
    documents: dict[str, Json] = field(default_factory=dict)
    documents_file: Path | None = None
    """Copied as it is, in place of `documents`."""
    notes: list[str] = field(default_factory=list)
    _lost: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add_case(self, case: Json, place: str, output: Json | None = None) -> None:
        """A case that would make the suite invalid is left out, and listed."""
        case = {key: value for key, value in case.items() if value not in (None, "", [], {})}
        if not case.get("input"):
            self.lose("a record with no question", place)
            return
        try:
            question = validated(QuestionSpec, case, "case")
        except UsageError as error:
            self.lose(f"a record that makes no valid case ({excerpt(str(error).removeprefix('case: '), 100)})", place)
            return
        case_id = self._unused_id(question.id or id_from_input(question.input), case)
        self.cases[case_id] = {"id": case_id} | question.as_json(exclude={"id"})
        if output:
            self.outputs[case_id] = {"id": case_id} | as_json(output)

    def _unused_id(self, wanted: str, case: Json) -> str:
        if wanted not in self.cases:
            return wanted
        with_digest = f"{wanted}-{digest(as_json(case))[:6]}"
        unused, copies = with_digest, 1
        while unused in self.cases:
            copies += 1
            unused = f"{with_digest}-{copies}"
        return unused

    def add_document(self, text: str, document_id: str | None = None, title: str = "") -> None:
        """Of two texts under one id, such as two chunks of one file, both are kept."""
        if not text.strip():
            return
        document_id = document_id or f"passage-{digest(text)[:12]}"
        document = self.documents.setdefault(document_id, {"id": document_id, "title": title, "text": text})
        if text not in document["text"]:
            document["text"] += f"\n\n{text}"

    def lose(self, what: str, place: str) -> None:
        """Lists something of the source that is not carried over."""
        self._lost[what].append(place)

    def losses(self) -> list[str]:
        return [
            f"{what}: {places[0]}" + (f", and {len(places) - 1:,} more" if len(places) > 1 else "")
            for what, places in self._lost.items()
        ]

    def contents(self) -> str:
        parts = [plural(len(self.cases), "case")]
        if self.documents:
            parts.append(plural(len(self.documents), "document"))
        if self.outputs:
            parts.append(plural(len(self.outputs), "recorded output"))
        return ", ".join(parts)

    def data_files(self) -> tuple[dict[str, Iterable[bytes] | Path], Json]:
        """The files beside eval.json, and its keys that name them."""
        files: dict[str, Iterable[bytes] | Path] = {"questions.jsonl": json_lines(self.cases.values())}
        keys = {"questionsFile": "questions.jsonl"}
        if self.documents or self.documents_file:
            keys["documents"] = "documents.jsonl"
            files["documents.jsonl"] = self.documents_file or json_lines(self.documents.values())
        if self.outputs:
            files |= {"outputs.jsonl": json_lines(self.outputs.values()), SETTINGS_FILE: [_SETTINGS.encode()]}
        return files, keys

    def write(self, folder: Path) -> None:
        """All of the files or none, and never over another."""
        files, file_keys = self.data_files()
        comments = {"_notes": self.notes, "_notCarriedOver": self.losses()}
        keys = self.keys | file_keys | {key: lines for key, lines in comments.items() if lines}
        # Last, so that a folder which was left unfinished is no suite.
        files["eval.json"] = [json.dumps(keys, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"]
        _write_all(folder, files)


def json_lines(records: Iterable[Json]) -> Iterable[bytes]:
    return (encode(record) + b"\n" for record in records)


def _write_all(folder: Path, files: dict[str, Iterable[bytes] | Path]) -> None:
    created = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with (folder / name).open("xb") as file:
                created.append(folder / name)
                if isinstance(content, Path):
                    with content.open("rb") as original:
                        shutil.copyfileobj(original, file)
                else:
                    file.writelines(content)
    except BaseException as error:
        for path in created:
            with suppress(OSError):
                path.unlink()
        if isinstance(error, OSError):
            raise StorageError(f"{error.filename or folder}: cannot be written ({error.strerror}).") from None
        raise


def check_destination(folder: Path, source: Path) -> None:
    """The folder is new, or holds nothing but the source. Raises UsageError."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise UsageError(
            f"--to {folder}: cannot be written, since {shown(existing)} is no folder that you may write in."
        )
    if existing != folder:
        return
    own_names = ("eval.json", "questions.jsonl", "documents.jsonl", "outputs.jsonl", SETTINGS_FILE)
    in_the_way = [
        path.name
        for path in sorted(folder.iterdir())
        if path.name in own_names or not (path.name.startswith(".") or source.resolve().is_relative_to(path.resolve()))
    ]
    if in_the_way:
        raise UsageError(
            f"--to {folder}: already holds {listing(in_the_way, 3)}, and nothing is ever overwritten. "
            "Name a new folder for the suite, such as suites/NAME."
        )
