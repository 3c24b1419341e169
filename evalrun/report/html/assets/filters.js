// The controls above a grid, and the rows and columns that they let through.

const ERRORS = ["error", "timeout"];
const ANY_ERROR = ERRORS.join(" or ");

const distinct = (values) => [...new Set(values)].filter(Boolean).sort();

function cellsDisagree(columns, row) {
  const checked = columns.map((column) => column.outcome(row)).filter((outcome) => outcome.checked);
  return new Set(checked.map((outcome) => 2 * outcome.passed > outcome.checked)).size > 1;
}

function statusChoices(columns) {
  const seen = Object.entries(STATUS_NAMES).filter(([letter]) => columns.some((one) => one.letters.includes(letter)));
  const names = seen.map(([, name]) => name);
  return names.some((name) => ERRORS.includes(name)) ? [ANY_ERROR, ...names] : names;
}

class Filters {
  /** By its name in the address, how each control is read and set. */
  #controls = new Map();
  #listName = "";

  /** `lists` are the summary's lists of cases by name, each with its `rows` and the `columns` that it is about. */
  constructor(suite, lists, onChange) {
    Object.assign(this, { suite, lists, onChange });
    const { cases, columns } = suite;
    const placeholder = 'Search cases and answers: words, or a "phrase"';
    this.search = el("input", { type: "search", "aria-label": "Search", placeholder, dir: "auto" });
    this.note = el("p.listed", {});
    this.element = el("form.filters", { oninput: onChange, onsubmit: (event) => event.preventDefault() }, this.search);
    this.#controls.set("search", { get: () => this.search.value, set: (text) => (this.search.value = text) });
    this.#controls.set("list", { get: () => this.#listName, set: (name) => this.#setList(name) });
    this.#menu("status", "Status", statusChoices(columns));
    this.#menu("cell", "Cell", columns.length > 1 ? columns.map((column) => column.label) : []);
    this.#menu("tag", "Tag", distinct(cases.flatMap((one) => one.tags)));
    this.#menu("blame", "Blame", distinct(suite.blameMeanings.keys()));
    this.#toggle("disagree", "Cells disagree", columns.length > 1);
    this.#toggle("flaky", "Flaky", suite.repeats > 1);
    this.#toggle("broken", "Broken since baseline", columns.some((column) => column.broken.size));
    this.element.append(this.note);
  }

  #menu(key, name, choices) {
    if (!choices.length) return;
    const options = [`Any ${key}`, ...choices].map((text) => el("option", {}, text));
    const menu = el("select", { "aria-label": name }, options);
    this.element.append(menu);
    this.#controls.set(key, {
      get: () => choices[menu.selectedIndex - 1] ?? "",
      set: (choice) => (menu.selectedIndex = choices.indexOf(choice) + 1),
    });
  }

  #toggle(key, name, applies) {
    if (!applies) return;
    const box = el("input", { type: "checkbox" });
    this.element.append(el("label", {}, box, name));
    this.#controls.set(key, { get: () => (box.checked ? "1" : ""), set: (value) => (box.checked = Boolean(value)) });
  }

  #setList(name) {
    this.#listName = this.lists.has(name) ? name : "";
    const showAll = () => {
      this.choices = {};
      this.onChange();
      this.search.focus();
    };
    fill(this.note, this.#listName && [name, button("Show all", showAll)]);
  }

  /** What each control that is in use is set to. */
  get choices() {
    const all = [...this.#controls].map(([key, control]) => [key, control.get()]);
    return Object.fromEntries(all.filter(([, value]) => value));
  }

  set choices(choices) {
    for (const [key, control] of this.#controls) control.set(choices[key] ?? "");
  }

  columns() {
    const { cell, list } = this.choices;
    const { columns } = this.suite;
    if (cell) return columns.filter((column) => column.label === cell);
    const listed = this.lists.get(list)?.columns ?? [];
    return listed.length ? listed.map((number) => columns[number]) : columns;
  }

  /** A test of a column and a row. What is asked of a cell must all hold in the same one. */
  cellTest() {
    const { status, blame, flaky, broken } = this.choices;
    const statuses = status === ANY_ERROR ? ERRORS : [status];
    return (column, row) =>
      (!status || column.statuses(row).some((one) => statuses.includes(one))) &&
      (!blame || column.notesOf(row).some((note) => note.blame === blame)) &&
      (!flaky || column.flaky.has(row)) &&
      (!broken || column.broken.has(row));
  }

  rows() {
    const { suite } = this;
    const { search = "", list, tag, disagree } = this.choices;
    const [columns, holdsIn] = [this.columns(), this.cellTest()];
    const words = searchTerms(search);
    const searched = words.length ? [suite.searchable(), ...columns.map((column) => suite.searchable(column))] : [];
    return (list ? this.lists.get(list).rows : [...suite.cases.keys()]).filter(
      (row) =>
        (!tag || suite.cases[row].tags.includes(tag)) &&
        columns.some((column) => holdsIn(column, row)) &&
        (!disagree || cellsDisagree(suite.columns, row)) &&
        words.every((word) => searched.some((texts) => texts[row].includes(word))),
    );
  }
}
