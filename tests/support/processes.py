"""For tests of what is left running."""

from pathlib import Path

from tests.support.project import wait_until


def wait_until_gone(*process_ids):
    wait_until(lambda: not any(map(_is_running, process_ids)))


def _is_running(process_id):
    try:
        return Path(f"/proc/{int(process_id)}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
