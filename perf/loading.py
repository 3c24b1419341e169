"""CPU time and peak memory to load large test sets, and to refuse those over the limit: python perf/loading.py"""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import openpyxl

QUESTIONS = 20_000
HEADER = ("question", "reference", "document ids", "response")


def rows(count):
    for number in range(count):
        yield f"What is item {number} called?", f"name {number}", f"['d{number}.md']", f"It is name {number}."


def write_vast_workbook(path, cells):
    """By hand, since openpyxl would take minutes."""
    openpyxl.Workbook().save(path)
    with zipfile.ZipFile(path) as empty:
        parts = {name: empty.read(name) for name in empty.namelist()}
    body = b"<row>" + b"<c><v>1</v></c>" * 10 + b"</row>"
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = re.sub(rb"<sheetData.*sheetData>|<sheetData/>", b"<sheetData>@</sheetData>", parts[sheet])
    before, after = parts.pop(sheet).split(b"@")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, content in parts.items():
            book.writestr(name, content)
        with book.open(sheet, "w") as part:
            part.writelines([before, *[body] * (cells // 10 + 1), after])


def write(path, count):
    if path.name == "vast.xlsx":
        write_vast_workbook(path, count)
        return
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in (HEADER, *rows(count)):
            sheet.append(row)
        book.save(path)
        return
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerow(HEADER)
            csv.writer(file).writerows(rows(count))
        else:
            file.writelines(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in rows(count))


def measure(label, name, count, **keys):
    """The file serves as the questions and as the recorded outputs, so it is read twice."""
    with tempfile.TemporaryDirectory() as project:
        suite = Path(project, "suites/s")
        suite.mkdir(parents=True)
        write(suite / name, count)
        (suite / "eval.json").write_text(json.dumps({"questionsFile": name, "target": "t", **keys}))
        Path(project, "evalrun.yaml").write_text(f"targets: {{t: {{type: recorded, file: suites/s/{name}}}}}")
        command = [sys.executable, "-m", "evalrun", "suite", "--dry-run"]
        process = subprocess.Popen(command, cwd=project, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
    seconds, code = used.ru_utime + used.ru_stime, os.waitstatus_to_exitcode(status)
    print(f"{label:<34} exit {code} {seconds:6.1f} s {used.ru_maxrss >> 10:5} MB")


if __name__ == "__main__":
    for ending in ("csv", "jsonl", "xlsx"):
        measure(f"{QUESTIONS:,} questions, {ending}", f"q.{ending}", QUESTIONS)
    measure("1,000,001 rows, refused", "q.csv", 1_000_001)
    measure("5,000,010 cells in .xlsx, refused", "vast.xlsx", 5_000_000)
    measure("90,000 cells, refused", "q.csv", 24, matrix={"params.a": list(range(300)), "params.b": list(range(300))})
