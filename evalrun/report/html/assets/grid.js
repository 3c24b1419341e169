// Cases by cells, a page at a time. The whole grid is one tab stop, and the arrow keys move within it.

const PAGE_ROWS = 25;
const MOST_COLUMNS_WITH_REASONS = 2;
const MOST_COLUMNS_WITH_WORDS = 8;
const SEARCH_LIMITS = " The search leaves out passages, checks, and text that the page marks as left out.";

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

class Grid {
  /** The current cell: `at` counts the rows that pass the filters, and `across` the columns. */
  at = 0;
  across = 0;

  constructor(suite, place, lists, dialog, onChange) {
    Object.assign(this, { suite, place, dialog, onChange });
    this.filters = new Filters(suite, lists, () => {
      this.#refilter();
      onChange();
    });
    this.head = el("tr", {});
    this.body = el("tbody", {
      onkeydown: (event) => this.#onKey(event),
      onfocusin: (event) => this.#follow(event.target),
      onclick: (event) => this.#onClick(event),
    });
    const attributes = { role: "grid", "aria-label": `Cases of ${suite.id}` };
    this.table = el("table.grid", attributes, el("thead", {}, this.head), this.body);
    this.count = el("span.count", { role: "status" });
    this.previous = button("Previous", () => this.#turn(-1));
    this.next = button("Next", () => this.#turn(1));
    const hint = el("span.hint", {}, "Arrow keys move · Enter opens · Escape closes");
    const pager = el("div.pager", {}, this.count, hint, this.previous, this.next);
    fill(place, this.filters.element, el("div.scroll", {}, this.table), pager);
    this.#refilter();
  }

  /** The filters and the page, as the address holds them. */
  get view() {
    return { ...this.filters.choices, ...(this.first > 0 && { page: String(this.first / PAGE_ROWS + 1) }) };
  }

  set view(view) {
    const before = JSON.stringify(this.filters.choices);
    this.filters.choices = view;
    if (JSON.stringify(this.filters.choices) !== before) this.#refilter();
    const first = ((parseInt(view.page, 10) || 1) - 1) * PAGE_ROWS;
    if (first !== this.first) this.#moveTo(first, this.across);
  }

  bringIntoView() {
    this.place.closest("section").scrollIntoView();
    this.#current()?.focus({ preventScroll: true });
  }

  /** A function that opens the trial which the filters put before or after this one, if there is any. */
  stepFrom({ row, column }, by) {
    const beside = this.rows.includes(row) ? this.rows[this.rows.indexOf(row) + by] : undefined;
    return beside === undefined ? null : () => this.openTrial(beside, column);
  }

  /** `list` is the summary's list of trials that it was opened from, if any. */
  openTrial(row, column, repeat, list = null) {
    this.#moveToCase(row, column);
    this.dialog.open(this, row, column, repeat, list);
  }

  /** A dialog gives the focus back to what had it, but it may have moved on to another case. */
  takeFocusBack(row, column) {
    if (document.activeElement.closest("a.to-trial")) return;
    this.#moveToCase(row, column);
    this.#current()?.focus();
  }

  #moveToCase(row, column) {
    const across = this.columns.includes(column) ? this.columns.indexOf(column) : this.across;
    if (this.rows.includes(row)) this.#moveTo(this.rows.indexOf(row), across);
  }

  #refilter() {
    this.rows = this.filters.rows();
    this.columns = this.filters.columns();
    const isNumbered = this.columns.length > MOST_COLUMNS_WITH_WORDS;
    const heading = ({ label, number }) =>
      el("th", { scope: "col", title: label, "aria-label": label }, isNumbered ? String(number + 1) : label);
    fill(this.head, el("th", { scope: "col" }, "Case"), this.columns.map(heading));
    this.table.classList.toggle("numbered", isNumbered);
    this.table.classList.toggle("several", this.columns.length > 1);
    this.table.setAttribute("aria-rowcount", this.rows.length + 1);
    this.first = null;
    this.#moveTo(0, this.rows.length ? this.#firstMatch(this.rows[0]) : 0);
  }

  /** The first of the columns in which the row meets the filters. */
  #firstMatch(row, columns = this.columns) {
    const holdsIn = this.filters.cellTest();
    return this.columns.indexOf(columns.find((column) => holdsIn(column, row)));
  }

  #current() {
    return this.body.rows[this.at - this.first]?.cells[this.across + 1];
  }

  /** The page follows the current cell. */
  #moveTo(at, across) {
    this.#current()?.setAttribute("tabindex", -1);
    this.at = clamp(at, 0, this.rows.length - 1);
    this.across = clamp(across, 0, this.columns.length - 1);
    const first = this.at - (this.at % PAGE_ROWS);
    if (first !== this.first) this.#drawPage(first);
    this.#current()?.setAttribute("tabindex", 0);
  }

  #turn(pages) {
    const first = this.first + pages * PAGE_ROWS;
    if (first < 0 || first >= this.rows.length) return;
    this.#moveTo(first, this.across);
    if (this.table.getBoundingClientRect().top < 0) this.place.scrollIntoView();
    this.onChange();
  }

  #drawPage(first) {
    this.first = first;
    const page = this.rows.slice(first, first + PAGE_ROWS);
    const [last, matching, all] = [first + page.length, this.rows.length, this.suite.cases.length];
    fill(this.body, page.map((row, number) => this.#row(row, first + number)));
    const total = matching === all ? counted(all) : `${counted(matching)} matching, of ${counted(all)}`;
    const nothing = ["No case matches.", this.filters.choices.search && SEARCH_LIMITS];
    fill(this.count, matching ? `Cases ${counted(first + 1)}–${counted(last)} of ${total}` : nothing);
    // A button that is really disabled would drop the focus on reaching the last page.
    this.previous.setAttribute("aria-disabled", first === 0);
    this.next.setAttribute("aria-disabled", last === matching);
    this.previous.hidden = this.next.hidden = matching <= PAGE_ROWS;
  }

  #row(row, at) {
    const { id, text } = this.suite.cases[row];
    const words = [el("span", { dir: "auto" }, text), el("b", { dir: "auto" }, id)];
    const name = el("div", { title: `${id}: ${text}` }, words);
    const cells = this.columns.map((column) => this.#cell(column, row));
    return el("tr", { "aria-rowindex": at + 2 }, el("th", { scope: "row" }, name), cells);
  }

  /** The badge, the reason and a click all speak of the same repeat. */
  #cell(column, row) {
    const { status, repeat, passed, checked } = column.outcome(row);
    const note = column.note(row, repeat);
    let words = status;
    if (status === "flaky") words += `, ${passed}/${checked} passed`;
    else if (this.suite.repeats > 1) words += ` ×${column.statuses(row).filter((one) => one === status).length}`;
    const isRoomy = this.columns.length <= MOST_COLUMNS_WITH_REASONS || status === "measured";
    const why = (isRoomy && note?.text) || note?.blame;
    const change = column.change(row);
    const asides = [change && el("b", {}, change), why && el("span.why", { dir: "auto" }, why)];
    const title = [`${column.label}: ${words}`, change, note?.text].filter(Boolean).join("\n");
    return el("td", { role: "gridcell", tabindex: -1, title }, el("div", {}, statusBadge(status, words), asides));
  }

  #open() {
    this.#current().focus();
    this.openTrial(this.rows[this.at], this.columns[this.across]);
  }

  /** A pointer or a screen reader can land on any cell. A row's heading stands for the cell that needs a look. */
  #follow(cell) {
    const at = this.first + cell.parentElement.sectionRowIndex;
    if (cell.cellIndex > 0) return this.#moveTo(at, cell.cellIndex - 1);
    const row = this.rows[at];
    const broken = this.columns.filter((column) => column.broken.has(row));
    const faulty = this.columns.filter((column) => column.hasFault(row));
    this.#moveTo(at, this.#firstMatch(row, [...broken, ...faulty, ...this.columns]));
  }

  #onClick(event) {
    const cell = event.target.closest("td, th");
    if (!cell) return;
    this.#follow(cell);
    this.#open();
  }

  #onKey(event) {
    const { at, across } = this;
    const far = event.ctrlKey || event.metaKey;
    const destination = {
      ArrowUp: [at - 1, across],
      ArrowDown: [at + 1, across],
      ArrowLeft: [at, across - 1],
      ArrowRight: [at, across + 1],
      PageUp: [at - PAGE_ROWS, across],
      PageDown: [at + PAGE_ROWS, across],
      Home: [far ? 0 : at, 0],
      End: [far ? Infinity : at, Infinity],
    }[event.key];
    if (event.altKey || !(destination || event.key === "Enter" || event.key === " ")) return;
    event.preventDefault();
    if (!destination) return this.#open();
    this.#moveTo(...destination);
    this.#current().focus();
    this.onChange();
  }
}
