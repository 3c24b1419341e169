"""A suite folder's files, as its driver sees them."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evalrun.base.errors import UsageError
from evalrun.contracts.driver import Columns, ModelT
from evalrun.loading.columns import ColumnMapper, Rows
from evalrun.loading.decoding import read_text, shown
from evalrun.loading.documents import read_document, read_records
from evalrun.loading.validation import validated
from evalrun.records.corpus import Corpus


class FolderSource:
    def __init__(self, suite_file: Path) -> None:
        self.has_added_metrics = False
        self.has_own_scoring = False
        self.narrowed = False
        self.allowed_paths: Sequence[Path] = ()
        self.built_in_oracles: Collection[str] = ()
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self._file = suite_file
        self._name = shown(suite_file)
        self._corpus: Corpus | None = None
        self._claimed: dict[str, str] = {}

    def place(self, key: str) -> str:
        return f"{self._name}: {key}" if key else self._name

    def problem(self, place: str, message: str) -> None:
        self.problems.append(f"{place}: {message}")

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.problems += error.problems

    def exists(self, name: str) -> bool:
        return os.path.lexists(self._file.parent / name)

    def text(self, name: str, key: str) -> str | None:
        with self.collecting():
            return read_text(self.confined(name, key), self.warn)
        return None

    def document(self, name: str, key: str) -> tuple[str, Any] | None:
        with self.collecting():
            path = self.confined(name, key)
            return shown(path), read_document(path, self.warn)
        return None

    def records(self, name: str, key: str, columns: Columns | None = None) -> Iterator[tuple[str, Any]]:
        with self.collecting():
            path = self.confined(name, key)
            self._leave_out_of_corpus(path)
            if path.is_dir():
                yield from self._mapped(self._folder_records(path, name, key), shown(path), columns)
            else:
                yield from read_records(path, columns, self.problems, self.warn)

    def _leave_out_of_corpus(self, test_set: Path) -> None:
        """A workbook of questions may lie among the documents, and would give its answers away."""
        if self._corpus and test_set.suffix.lower() in (".xlsx", ".xlsm"):
            real = test_set.resolve()
            for name, file in list(self._corpus.files.items()):
                if name.endswith(test_set.suffix) and Path(file).resolve() == real:
                    del self._corpus.files[name]

    def _folder_records(self, folder: Path, name: str, key: str) -> Rows:
        for file in sorted(folder.rglob("*.json")):
            if not file.name.startswith("."):
                yield from self.records(f"{name}/{file.relative_to(folder)}", key)

    def _mapped(self, values: Rows, place: str, columns: Columns | None) -> Rows:
        return columns.read_objects(place, values, self.problems) if isinstance(columns, ColumnMapper) else values

    def corpus(self, name: str, key: str) -> Corpus | None:
        from evalrun.loading.corpus.listing import list_corpus

        with self.collecting():
            path = self._path(name, key)
            self._corpus = list_corpus(path, self.warn, lambda inner: self._confine(inner, shown(inner), key))
        return self._corpus

    def listed(
        self, inline: Sequence[Any], key: str, file: str | None, columns: Columns | None = None
    ) -> Iterator[tuple[str, Any]]:
        placed = [(self.place(f"{key}[{index}]"), record) for index, record in enumerate(inline)]
        with self.collecting():
            yield from self._mapped(placed, self.place(key), columns)
        if file:
            yield from self.records(file, f"{key}File", columns)

    def parse(self, model: type[ModelT], value: Any, place: str) -> ModelT | None:
        try:
            return validated(model, value, place)
        except UsageError as error:
            self.problems += error.problems
            return None

    def claim(self, identifier: str, place: str) -> bool:
        if identifier in self._claimed:
            self.problem(place, f'id "{identifier}" is already used at {self._claimed[identifier]}. Change one.')
            return False
        self._claimed[identifier] = place
        return True

    def _path(self, name: str, key: str) -> Path:
        written = Path(name.replace("\\", "/"))
        path = self._file.parent / written
        if not os.path.lexists(path) and os.path.lexists(written):
            folder = self._file.parent
            raise UsageError(
                f"{self.place(key)}: there is no {shown(path)}. Paths start at the suite's folder, so for the one in "
                f'the working folder write "{Path(os.path.relpath(written, folder)).as_posix()}".'
            )
        return path

    def confined(self, name: str, key: str) -> Path:
        path = self._path(name, key)
        self._confine(path, name, key)
        return path

    def _confine(self, path: Path, name: str, key: str) -> None:
        """A suite is data: only the settings can let it reach outside its suites folder, even through a link."""
        try:
            real = path.resolve()
            path.exists()
        except (OSError, ValueError, RuntimeError):
            raise UsageError(f"{self.place(key)}: {name!r} is not a usable file name. Correct it.") from None
        if not any(map(real.is_relative_to, (self._file.parent.resolve().parent, *self.allowed_paths))):
            is_outside = "is a link that leads outside" if path.is_symlink() else "is outside"
            raise UsageError(
                f'{self.place(key)}: "{name}" {is_outside} the suites folder. '
                f"Move it in, or list {shown(real)} under allowPaths in evalrun.yaml."
            )
