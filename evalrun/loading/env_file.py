"""Reads `.env`. The process's own environment is left as it is, so that one run leaks nothing into the next."""

import io
import os
from pathlib import Path

from evalrun.base.errors import UsageError
from evalrun.loading.decoding import Warn, read_text, shown


def read_env_file(path: Path, warn: Warn) -> dict[str, str]:
    """The variables that the real environment lacks. The file is often another program's too, so a fault is a note."""
    if not os.path.isfile(path):  # noqa: PTH113 - a folder of this name is a virtual environment
        if os.path.lexists(misnamed := path.with_name(f"{path.name}.txt")):
            warn(f"{shown(misnamed)} is not read. Rename it to {path.name}.")
        return {}
    try:
        text = read_text(path, warn)
    except UsageError as error:
        warn(f"{error} Its variables are not set.")
        return {}

    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    lines = list(parse_stream(io.StringIO(text)))
    for line in lines:
        if line.error:
            written = line.original.string
            number = line.original.line + written.count("\n", 0, len(written) - len(written.lstrip()))
            warn(f"{shown(path)}: line {number}: is not NAME=value, and was left out. Check its quotes.")
    values = resolve_variables([(line.key, line.value) for line in lines if line.key], override=False)
    return {name: value for name, value in values.items() if value is not None and name not in os.environ}
