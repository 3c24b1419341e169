// Cases by cells, a page at a time. The whole grid is one tab stop, and the arrow keys move within it.

const PAGE_ROWS = 25;
const MOST_COLUMNS_WITH_REASONS = 2;

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

class Grid {
  constructor(place, dialog) {
    this.suite = new Suite(place.dataset.suite);
    this.dialog = dialog;
    this.filters = new Filters(this.suite, () => this.#refilter());
    this.column = 0;
    this.body = el("tbody", {
      onkeydown: (event) => this.#onKey(event),
      onfocusin: (event) => this.#follow(event.target),
      onclick: (event) => this.#onClick(event),
    });
    const headings = ["Case", ...this.suite.columns.map((column) => column.label)];
    const head = el("thead", {}, el("tr", {}, headings.map((text) => el("th", { scope: "col" }, text))));
    this.table = el("table.grid", { role: "grid", "aria-label": `Cases of ${this.suite.id}` }, head, this.body);
    this.count = el("span.count", { role: "status" });
    this.previous = el("button", { type: "button", onclick: () => this.#turn(-1) }, "Previous");
    this.next = el("button", { type: "button", onclick: () => this.#turn(1) }, "Next");
    const hint = el("span.hint", {}, "Arrow keys move · Enter opens · Escape closes");
    const pager = el("div.pager", {}, this.count, hint, this.previous, this.next);
    fill(place, this.filters.element, el("div.scroll", {}, this.table), pager);
    this.#refilter();
  }

  showOnly(rows, meaning) {
    this.filters.reset(rows, meaning);
    this.table.closest("section").scrollIntoView();
    this.#current()?.focus({ preventScroll: true });
  }

  #refilter() {
    this.rows = this.filters.rows();
    this.table.setAttribute("aria-rowcount", this.rows.length + 1);
    this.first = null;
    this.#moveTo(0, this.column);
  }

  #current() {
    return this.body.rows[this.at - this.first]?.cells[this.column + 1];
  }

  /** `at` counts the rows that pass the filters. The page follows it. */
  #moveTo(at, column) {
    this.#current()?.setAttribute("tabindex", -1);
    this.at = clamp(at, 0, this.rows.length - 1);
    this.column = clamp(column, 0, this.suite.columns.length - 1);
    const first = this.at - (this.at % PAGE_ROWS);
    if (first !== this.first) this.#drawPage(first);
    this.#current()?.setAttribute("tabindex", 0);
  }

  #turn(pages) {
    const first = this.first + pages * PAGE_ROWS;
    if (first >= 0 && first < this.rows.length) this.#moveTo(first, this.column);
  }

  #drawPage(first) {
    this.first = first;
    const page = this.rows.slice(first, first + PAGE_ROWS);
    const [last, matching, all] = [first + page.length, this.rows.length, this.suite.cases.length];
    fill(this.body, page.map((row, number) => this.#row(row, first + number)));
    const total = matching === all ? counted(all) : `${counted(matching)} matching, of ${counted(all)}`;
    fill(this.count, matching ? `Cases ${counted(first + 1)}–${counted(last)} of ${total}` : "No case matches.");
    // A button that is really disabled would drop the focus on reaching the last page.
    this.previous.setAttribute("aria-disabled", first === 0);
    this.next.setAttribute("aria-disabled", last === matching);
    this.previous.hidden = this.next.hidden = matching <= PAGE_ROWS;
  }

  #row(row, at) {
    const { id, text } = this.suite.cases[row];
    const name = el("div", { title: `${id}: ${text}` }, el("b", {}, id), " ", el("span", {}, text));
    const cells = this.suite.columns.map((column) => this.#cell(column, row));
    return el("tr", { "aria-rowindex": at + 2 }, el("th", { scope: "row" }, name), cells);
  }

  #cell(column, row) {
    const { status, passed, scored } = column.outcome(row);
    const [fault] = column.faultsOf(row);
    const times = column.statuses(row).filter((one) => one === status).length;
    const tally = status === "flaky" ? `, ${passed}/${scored} passed` : this.suite.repeats > 1 ? ` ×${times}` : "";
    const change = ["broken", "fixed"].find((name) => column[name].has(row));
    const roomy = this.suite.columns.length <= MOST_COLUMNS_WITH_REASONS;
    const why = (roomy && fault?.reason) || fault?.blame;
    const asides = [change && el("b", {}, change), why && el("span.why", {}, why)];
    const content = el("div", {}, statusBadge(status, status + tally), asides);
    return el("td", { role: "gridcell", tabindex: -1, title: fault?.reason || null }, content);
  }

  #open() {
    // On closing, a dialog gives the focus back to what had it.
    this.#current().focus();
    this.dialog.open(this.suite, this.rows[this.at], this.column);
  }

  /** A pointer or a screen reader can land on any cell. A row's heading keeps the column. */
  #follow(cell) {
    this.#moveTo(this.first + cell.parentElement.sectionRowIndex, cell.cellIndex ? cell.cellIndex - 1 : this.column);
  }

  #onClick(event) {
    const cell = event.target.closest("td, th");
    if (!cell) return;
    this.#follow(cell);
    this.#open();
  }

  #onKey(event) {
    const { at, column } = this;
    const far = event.ctrlKey || event.metaKey;
    const destination = {
      ArrowUp: [at - 1, column],
      ArrowDown: [at + 1, column],
      ArrowLeft: [at, column - 1],
      ArrowRight: [at, column + 1],
      PageUp: [at - PAGE_ROWS, column],
      PageDown: [at + PAGE_ROWS, column],
      Home: [far ? 0 : at, 0],
      End: [far ? Infinity : at, Infinity],
    }[event.key];
    if (event.altKey || !(destination || event.key === "Enter" || event.key === " ")) return;
    event.preventDefault();
    if (!destination) return this.#open();
    this.#moveTo(...destination);
    this.#current().focus();
  }
}
