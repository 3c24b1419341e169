// The dialog that shows one trial, and switches between the cells and repeats of its case.

const TURNS_SHOWN = 2;
const MOST_BUTTONS = 8;

class TrialDialog {
  /** The grid, row, column and repeat on show, and the list that led to them; or null. */
  shown = null;
  /** Where the last single click began, since the dialog opened. */
  #pressed = null;

  constructor(onChange) {
    this.onChange = onChange;
    this.element = el("dialog.trial", { "aria-labelledby": "trial-title", onclose: () => this.#onClose() });
    for (const type of ["mousedown", "mouseup", "click"]) {
      this.element.addEventListener(type, (event) => this.#onMouse(event), { capture: true });
    }
    document.body.append(this.element);
  }

  /** With no repeat named, the one that the grid's badge stands for. */
  open(grid, row, column, repeat, list) {
    const { suite } = grid;
    Object.assign(this, { suite, row, command: suite.showCommand(row), details: suite.caseDetails(row) });
    this.values = new ValueView(this.command);
    this.verdict = el("span", {});
    this.switches = el("div.switches", {});
    this.outcome = el("div.outcome", {});
    const names = [el("bdi", {}, suite.cases[row].id), " ", el("span.title", {}, suite.id)];
    const title = el("h2", { id: "trial-title" }, names);
    this.shown = { grid, row, column, list };
    const place = list && el("span.muted.unbroken", {}, list.place);
    const steps = [this.#step(-1, "Previous case", "‹"), this.#step(1, "Next case", "›")];
    const header = el("header", {}, this.verdict, title, place, steps, button("Close", () => this.close()));
    const body = el("div.body", { tabindex: 0 }, this.#case(), this.switches, this.outcome);
    fill(this.element, header, body);
    this.#show(column, repeat);
    if (!this.element.open) {
      this.#pressed = null;
      this.element.showModal();
    }
    body.focus();
  }

  close() {
    this.element.close();
    this.#onClose();
  }

  #onClose() {
    if (this.element.open || !this.shown) return;
    const { grid, row, column } = this.shown;
    this.shown = null;
    grid.takeFocusBack(row, column);
    this.onChange();
  }

  /** Only a click that begins and ends on the backdrop closes it: not a drag, nor the rest of a double click. */
  #onMouse(event) {
    if (event.detail > 1 && !this.#pressed) {
      event.preventDefault();
      event.stopPropagation();
    } else if (event.type === "mousedown" || (event.type === "mouseup" && event.target !== this.element)) {
      this.#pressed = event.target;
    } else if (event.type === "click" && event.target === this.element && this.#pressed === this.element) {
      this.close();
    }
  }

  #step(by, name, sign) {
    const find = () => (this.shown.list ?? this.shown.grid).stepFrom(this.shown, by);
    const go = () => {
      find()?.();
      this.element.querySelector(`[aria-label="${name}"]`).focus();
    };
    return button(sign, go, { "aria-label": name, title: name, "aria-disabled": !find() });
  }

  #case() {
    const { tags, text } = this.suite.cases[this.row];
    if (!this.details) return [el("p.question", { dir: "auto" }, text), this.#leftOut()];
    const { input, turns, about, history, vars, metadata, mustPass } = this.details;
    const labels = [...tags, ...(mustPass ? ["must pass"] : [])];
    const asked = isObject(input) ? disclosure(text, this.values.draw(input)) : this.values.draw(input);
    return [
      el("div.question", {}, isEmpty(turns) ? asked : `A session of ${counted(turns.length)} turns`),
      about && el("p.muted", {}, this.values.draw(about)),
      labels.length > 0 && el("ul.chips.tags", { "aria-label": "Tags" }, labels.map((label) => el("li", {}, label))),
      !isEmpty(history) && this.#history(history),
      !isEmpty(vars) && el("div.vars", {}, el("span.muted", {}, "Vars"), this.values.draw(vars)),
      !isEmpty(metadata) && disclosure("Metadata", this.values.draw(metadata)),
    ];
  }

  #history(turns) {
    const turn = (one) => [el("dt", {}, String(one.role ?? "")), el("dd", {}, this.values.draw(one.content ?? one))];
    const drawn = disclosure(`Earlier turns (${turns.length})`, el("dl.entries.turns", {}, turns.map(turn)));
    drawn.open = turns.length <= TURNS_SHOWN;
    return drawn;
  }

  #leftOut() {
    return el("p.gap", {}, "The run is too large for the page to hold this: see ", el("code", {}, this.command));
  }

  #show(column, repeat = column.outcome(this.row).repeat) {
    const { suite, row } = this;
    Object.assign(this.shown, { column, repeat });
    const statuses = column.statuses(row);
    const cells = suite.columns.map((one) => [one.outcome(row).status, one.label]);
    const tries = statuses.map((status, number) => [status, `repeat ${number}`]);
    fill(
      this.switches,
      this.#switch("Cell", cells, column.number, (chosen) => this.#show(suite.columns[chosen])),
      suite.repeats > 1 && this.#switch("Repeat", tries, repeat, (chosen) => this.#show(column, chosen)),
    );
    fill(this.verdict, statusBadge(statuses[repeat]));
    const trial = suite.trial(row, column, repeat);
    const blame = column.note(row, repeat)?.blame;
    const label = column.personsLabel(row, repeat);
    const { expected = {}, turns = [] } = this.details ?? {};
    const wanted = turns.length ? turns : expected;
    fill(
      this.outcome,
      el("p.figures", {}, [this.#change(column), ...(trial?.figures ?? [])].filter(Boolean).join(" · ")),
      label !== undefined && el("p.label", {}, el("b", {}, `A person labelled this ${label ? "right" : "wrong"}.`)),
      blame && el("p.blame", {}, el("b", {}, `Blame: ${blame}.`), " ", suite.blameMeanings.get(blame)),
      trial
        ? drawTrial(this.values, trial, expected, turns, column.changes.get(row))
        : [this.#whyAbsent(column, repeat), part("Expected", this.values.draw(wanted))],
    );
    this.onChange();
  }

  #change(column) {
    const change = column.change(this.row);
    const lacksAnswer = change === "broken" && isEmpty(column.changes.get(this.row)?.before);
    return change && `${change} since the baseline${lacksAnswer ? ", whose output is not in this report" : ""}`;
  }

  #whyAbsent(column, repeat) {
    if (column.wasRun(this.row, repeat)) return this.#leftOut();
    return column.partial && el("p", {}, `Not run: this cell was ${column.partial}.`);
  }

  #switch(name, options, current, show) {
    const choose = (number) => {
      show(number);
      this.switches.querySelector(`select[aria-label="${name}"], [aria-label="${name}"] [aria-pressed="true"]`).focus();
    };
    if (options.length > MOST_BUTTONS) {
      const items = options.map(([status, label]) => el("option", {}, `${label}: ${status}`));
      const menu = el("select", { "aria-label": name, onchange: () => choose(menu.selectedIndex) }, items);
      menu.selectedIndex = current;
      return el("div", {}, menu);
    }
    const buttons = options.map(([status, label], number) => {
      const state = { "aria-pressed": number === current, "aria-label": `${label}: ${status}` };
      return button([statusBadge(status, ""), label], () => choose(number), state);
    });
    return el("div", { role: "group", "aria-label": name }, buttons);
  }
}
