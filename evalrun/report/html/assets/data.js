// Reads what data.py wrote. A case or trial is parsed only when it is opened or searched.

// Worst first: the repeats of a case go by the first of these that one of them has.
const STATUS_NAMES = {
  e: "error",
  t: "timeout",
  f: "failed",
  p: "passed",
  m: "measured",
  s: "skipped",
  o: "outraced",
  "-": "not run",
};

/** One cell's column of the grid. A row is a case's number, and a slot is row × repeats + repeat. */
class Column {
  constructor({ label, statuses, notes, flaky, broken, fixed, changes, labels = [], partial }, number, repeats) {
    Object.assign(this, { label, number, repeats, partial, letters: statuses });
    this.flaky = new Set(flaky);
    this.broken = new Set(broken);
    this.fixed = new Set(fixed);
    this.changes = new Map(changes);
    this.labels = new Map(labels.map(([row, repeat, isRight]) => [row * repeats + repeat, isRight]));
    this.notes = new Map(notes.map(([slot, blame, text]) => [slot, { blame, text }]));
  }

  statuses(row) {
    return Array.from(this.letters.slice(row * this.repeats, (row + 1) * this.repeats), (one) => STATUS_NAMES[one]);
  }

  /** The blame and the reason of a trial that did not pass. */
  note(row, repeat) {
    return this.notes.get(row * this.repeats + repeat);
  }

  /** Whether a person called the answer right. Known only where that contradicts the checks. */
  personsLabel(row, repeat) {
    return this.labels.get(row * this.repeats + repeat);
  }

  notesOf(row) {
    return this.statuses(row).flatMap((_, repeat) => this.note(row, repeat) ?? []);
  }

  wasRun(row, repeat) {
    return !"o-".includes(this.letters[row * this.repeats + repeat]);
  }

  hasFault(row) {
    return this.statuses(row).some((status) => ["error", "timeout", "failed"].includes(status));
  }

  /** "broken" or "fixed" since the baseline, if either. */
  change(row) {
    return ["broken", "fixed"].find((name) => this[name].has(row));
  }

  /** The repeats of a case in one word, the repeat that stands for them, and how many passed and were checked. */
  outcome(row) {
    const statuses = this.statuses(row);
    const passed = statuses.filter((status) => status === "passed").length;
    const checked = passed + statuses.filter((status) => status === "failed").length;
    const worst = Object.values(STATUS_NAMES).find((status) => statuses.includes(status));
    return { status: worst === "failed" && passed ? "flaky" : worst, repeat: statuses.indexOf(worst), passed, checked };
  }
}

class Suite {
  #lastBlock = {};
  #searchable = new Map();

  constructor(number) {
    this.anchor = `suite-${number}`;
    const index = JSON.parse(document.getElementById(`${this.anchor}-index-0`).textContent);
    const { id, runId, repeats, linesABlock } = index;
    Object.assign(this, { id, runId, repeats, linesABlock });
    this.blameMeanings = new Map(Object.entries(index.blame));
    this.cases = index.cases.map(([id, text, tags]) => ({ id, text, tags }));
    this.columns = index.cells.map((cell, column) => new Column(cell, column, repeats));
  }

  /** Null when the page does not hold it. */
  #record(name, number) {
    const id = `${this.anchor}-${name}-${Math.floor(number / this.linesABlock)}`;
    if (this.#lastBlock.id !== id) {
      this.#lastBlock = { id, lines: document.getElementById(id)?.textContent.split("\n") };
    }
    const line = this.#lastBlock.lines?.[number % this.linesABlock];
    return line ? JSON.parse(line) : null;
  }

  caseDetails(row) {
    return this.#record("case", row);
  }

  trial(row, column, repeat) {
    const trial = this.#record(`cell-${column.number}`, row * this.repeats + repeat);
    if (!trial) return null;
    const checks = trial.checks.map(([oracle, category, status, advisory, turn], number) => {
      // Shortening may have left out either.
      const [message, details] = [trial.messages?.[number], trial.details?.[number]];
      return { oracle, category, status, advisory, turn, message, details };
    });
    return { ...trial, checks };
  }

  /** By row, folded: the users' own text in the cases, or in one column's trials. */
  searchable(column = null) {
    if (!this.#searchable.has(column)) {
      const texts = this.cases.map((_, row) => (column ? this.#trialTexts(row, column) : this.#caseTexts(row)));
      this.#searchable.set(column, texts.map(searchableText));
    }
    return this.#searchable.get(column);
  }

  #caseTexts(row) {
    const { input, turns, expected } = this.caseDetails(row) ?? {};
    const { id, text, tags } = this.cases[row];
    return [id, tags, input ?? text, turns, expected];
  }

  #trialTexts(row, column) {
    return column.statuses(row).map((status, repeat) => {
      const { output, turns = [], reason } = this.#record(`cell-${column.number}`, row * this.repeats + repeat) ?? {};
      const said = [output, ...turns].map((one) => [one?.answer, one?.reply, one?.pick]);
      const stepNames = [output, ...turns].map((one) => one?.timeLine?.map((step) => step.name));
      return [said, stepNames, status === "error" && reason];
    });
  }

  /** The command that prints a case in full. */
  showCommand(row) {
    const { id } = this.cases[row];
    const quoted = /^[\w.:/@-]+$/.test(id) ? id : `'${id.replaceAll("'", "'\\''")}'`;
    return `evalrun show ${this.runId} --case ${quoted}`;
  }
}
