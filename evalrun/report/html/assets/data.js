// Reads what data.py wrote. A case or trial is parsed only when it is opened.

const STATUS_NAMES = { p: "passed", f: "failed", e: "error", t: "timeout", s: "skipped", "-": "not run" };

/** One cell's column of the grid. A row is a case's number, and a slot is row × repeats + repeat. */
class Column {
  constructor({ label, statuses, faults, flaky, broken, fixed }, repeats) {
    this.label = label;
    this.repeats = repeats;
    this.letters = statuses;
    this.flaky = new Set(flaky);
    this.broken = new Set(broken);
    this.fixed = new Set(fixed);
    this.faults = new Map();
    for (const [slot, blame, reason] of faults) {
      const row = Math.floor(slot / repeats);
      if (!this.faults.has(row)) this.faults.set(row, []);
      this.faults.get(row).push({ blame, reason });
    }
  }

  statuses(row) {
    return Array.from(this.letters.slice(row * this.repeats, (row + 1) * this.repeats), (one) => STATUS_NAMES[one]);
  }

  faultsOf(row) {
    return this.faults.get(row) ?? [];
  }

  /** The repeats of a case in one word, and how many of them passed and were scored. */
  outcome(row) {
    const statuses = this.statuses(row);
    const passed = statuses.filter((status) => status === "passed").length;
    const scored = passed + statuses.filter((status) => status === "failed").length;
    const worst = ["error", "timeout", "failed", "passed", "skipped"].find((status) => statuses.includes(status));
    return { status: worst === "failed" && passed ? "flaky" : (worst ?? "not run"), passed, scored };
  }
}

class Suite {
  constructor(number) {
    this.anchor = `suite-${number}`;
    const index = JSON.parse(document.getElementById(`${this.anchor}-index-0`).textContent);
    this.id = index.id;
    this.runId = index.runId;
    this.repeats = index.repeats;
    this.wholeWords = index.wholeWords;
    this.linesABlock = index.linesABlock;
    this.cases = index.cases.map(([id, text, tags]) => ({ id, text, tags }));
    this.columns = index.cells.map((cell) => new Column(cell, index.repeats));
  }

  /** Null when the page does not hold it. */
  #record(name, number) {
    const block = document.getElementById(`${this.anchor}-${name}-${Math.floor(number / this.linesABlock)}`);
    const line = block?.textContent.split("\n")[number % this.linesABlock];
    return line ? JSON.parse(line) : null;
  }

  caseDetails(row) {
    return this.#record("case", row);
  }

  trial(row, column, repeat) {
    const trial = this.#record(`cell-${column}`, row * this.repeats + repeat);
    if (!trial) return null;
    const checks = trial.checks.map(([oracle, category, passed, advisory, field, found, unwanted], number) => {
      return { oracle, category, passed, advisory, field, found, unwanted, message: trial.messages[number] };
    });
    return { ...trial, checks };
  }

  /** The command that prints a case in full. */
  showCommand(row) {
    const { id } = this.cases[row];
    const quoted = /^[\w.:/@-]+$/.test(id) ? id : `'${id.replaceAll("'", "'\\''")}'`;
    return `evalrun show ${this.runId} --case ${quoted}`;
  }
}
