"""Reads the rows of a Parquet file, by pyarrow."""

from pathlib import Path
from typing import Any

from evalrun.base.errors import UsageError, describe
from evalrun.base.jsonio import encode
from evalrun.base.limits import MAX_TRIALS, MAX_UNPACKED_BYTES
from evalrun.base.text import excerpt
from evalrun.loading.decoding import missing_extra, read_bytes, shown, unpacks_too_large

# A few bytes can stand for one long text in every row, so rows are unpacked few at a time.
_ROWS_A_BATCH = 64


def parquet_as_text(path: Path) -> str:
    """The rows as JSON Lines. Raises UsageError."""
    name, data = shown(path), read_bytes(path)
    if data.startswith(b"version https://git-lfs"):
        raise UsageError(f"{name}: is only a Git LFS pointer. Fetch the file with: git lfs pull")
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise missing_extra(name, "Parquet", "parquet", "pyarrow") from None
    try:
        return _lines(pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)), name)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UsageError(
            f"{name}: is damaged, or no Parquet file ({excerpt(describe(error), 80)}). Save it again."
        ) from None


def _lines(file: Any, name: str) -> str:
    if file.metadata.num_rows > MAX_TRIALS:
        raise UsageError(f"{name}: is over the limit of {MAX_TRIALS:,} rows. Split it.")
    if sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)) > MAX_UNPACKED_BYTES:
        raise unpacks_too_large(name)
    # Neither images and their like, nor the row numbers that pandas adds.
    fields = [field for field in file.schema_arrow if "binary" not in str(field.type)]
    columns = [field.name for field in fields if not field.name.startswith("__index_level_")]
    lines = bytearray()
    for batch in file.iter_batches(_ROWS_A_BATCH, columns=columns, use_threads=False):
        for row in batch.to_pylist(maps_as_pydicts="lossy"):
            lines += encode(row) + b"\n"
            if len(lines) > MAX_UNPACKED_BYTES:
                raise unpacks_too_large(name)
    return lines.decode()
