// The controls above a grid, and the rows that they let through.

const distinct = (values) => [...new Set(values)].filter(Boolean).sort();

function cellsDisagree(columns, row) {
  const scored = columns.map((column) => column.outcome(row)).filter((outcome) => outcome.scored);
  return new Set(scored.map((outcome) => 2 * outcome.passed > outcome.scored)).size > 1;
}

class Filters {
  constructor(suite, onChange) {
    this.suite = suite;
    this.onChange = onChange;
    this.listed = null;
    const { cases, columns } = suite;
    const faults = columns.flatMap((column) => [...column.faults.values()].flat());
    const statuses = Object.keys(STATUS_NAMES).filter((letter) => columns.some((one) => one.letters.includes(letter)));
    this.search = el("input", { type: "search", "aria-label": "Search", placeholder: "Search id, input or reason" });
    this.note = el("p.listed", {});
    this.element = el("form.filters", { oninput: onChange, onsubmit: (event) => event.preventDefault() }, this.search);
    this.status = this.#menu("Status", statuses.map((letter) => STATUS_NAMES[letter]));
    this.cell = this.#menu("Cell", columns.length > 1 ? columns : [], (column) => column.label);
    this.tag = this.#menu("Tag", distinct(cases.flatMap((one) => one.tags)));
    this.blame = this.#menu("Blame", distinct(faults.map((fault) => fault.blame)));
    this.disagree = this.#toggle("Cells disagree", columns.length > 1);
    this.flaky = this.#toggle("Flaky", suite.repeats > 1);
    this.broken = this.#toggle("Broken since baseline", columns.some((column) => column.broken.size));
    this.element.append(this.note);
  }

  /** Adds a menu, unless it would be empty, and returns a function that gives the choice. */
  #menu(name, choices, label = String) {
    const options = [`Any ${name.toLowerCase()}`, ...choices.map(label)].map((text) => el("option", {}, text));
    const menu = el("select", { "aria-label": name }, options);
    if (choices.length) this.element.append(menu);
    return () => choices[menu.selectedIndex - 1];
  }

  #toggle(name, applies) {
    const box = el("input", { type: "checkbox" });
    if (applies) this.element.append(el("label", {}, box, name));
    return () => box.checked;
  }

  /** Resets the controls, and keeps to `rows` if they are given. */
  reset(rows = null, meaning = "") {
    this.element.reset();
    this.listed = rows && new Set(rows);
    const showAll = () => {
      this.reset();
      this.search.focus();
    };
    fill(this.note, rows && [meaning, el("button", { type: "button", onclick: showAll }, "Show all")]);
    this.onChange();
  }

  rows() {
    const { cases, columns } = this.suite;
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const [status, cell, tag, blame] = [this.status(), this.cell(), this.tag(), this.blame()];
    const [disagree, flaky, broken] = [this.disagree(), this.flaky(), this.broken()];
    const chosen = cell ? [cell] : columns;
    // What is asked of a cell must all hold in the same one.
    const holdsIn = (column, row) =>
      (!status || column.statuses(row).includes(status)) &&
      (!blame || column.faultsOf(row).some((fault) => fault.blame === blame)) &&
      (!flaky || column.flaky.has(row)) &&
      (!broken || column.broken.has(row));
    const mentions = (row) => {
      const reasons = chosen.flatMap((column) => column.faultsOf(row).map((fault) => fault.reason));
      const text = [cases[row].id, cases[row].text, ...cases[row].tags, ...reasons].join("\n").toLowerCase();
      return words.every((word) => text.includes(word));
    };
    return [...cases.keys()].filter(
      (row) =>
        (!this.listed || this.listed.has(row)) &&
        (!tag || cases[row].tags.includes(tag)) &&
        chosen.some((column) => holdsIn(column, row)) &&
        (!disagree || cellsDisagree(columns, row)) &&
        (!words.length || mentions(row)),
    );
  }
}
