// The dialog that shows one trial, and switches between the cells and repeats of its case.

const LEADING_FIELDS = new Map([
  ["answer", "Answer"],
  ["reply", "Reply"],
  ["context", "Passages"],
]);

const part = (title, ...content) => el("section", {}, el("h3", {}, title), content);

class TrialDialog {
  constructor() {
    this.element = el("dialog.trial", {
      "aria-labelledby": "trial-title",
      onclick: (event) => event.target === this.element && this.element.close(),
    });
    document.body.append(this.element);
  }

  open(suite, row, column) {
    Object.assign(this, { suite, row, command: suite.showCommand(row) });
    this.values = new ValueView(this.command);
    this.switches = el("div.switches", {});
    this.outcome = el("div.outcome", {});
    const close = el("button", { type: "button", onclick: () => this.element.close() }, "Close");
    const title = el("h2", { id: "trial-title" }, suite.cases[row].id, " ", el("span.title", {}, suite.id));
    const body = el("div.body", { tabindex: 0 }, this.#case(), this.switches, this.outcome);
    fill(this.element, el("header", {}, title, close), body);
    this.#show(column);
    this.element.showModal();
    body.focus();
  }

  #case() {
    const { tags, text } = this.suite.cases[this.row];
    const details = this.suite.caseDetails(this.row);
    if (!details) return part("Input", el("p", {}, text), this.#leftOut());
    const labels = [...tags, ...(details.mustPass ? ["must pass"] : [])];
    const input = this.values.draw(details.input);
    return [
      part("Input", isObject(details.input) ? this.#folded(text, input) : el("p.question", {}, input)),
      details.about && el("p.muted", {}, this.values.draw(details.about)),
      labels.length > 0 && el("ul.chips.tags", { "aria-label": "Tags" }, labels.map((label) => el("li", {}, label))),
      part("Expected", this.values.draw(details.expected)),
      !isEmpty(details.metadata) && this.#folded("Metadata", this.values.draw(details.metadata)),
    ];
  }

  #folded(summary, content) {
    return el("details", {}, el("summary", {}, summary), content);
  }

  #leftOut() {
    return el("p.gap", {}, "The run is too large for the page to hold this: see ", el("code", {}, this.command));
  }

  /** With no repeat named, the first that did not pass. */
  #show(column, repeat) {
    const { columns, repeats } = this.suite;
    const statuses = columns[column].statuses(this.row);
    repeat ??= Math.max(statuses.findIndex((status) => status !== "passed"), 0);
    const cells = columns.map((one) => [one.outcome(this.row).status, one.label]);
    const tries = statuses.map((status, number) => [status, `repeat ${number}`]);
    fill(
      this.switches,
      this.#switch("Cell", cells, column, (chosen) => this.#show(chosen)),
      repeats > 1 && this.#switch("Repeat", tries, repeat, (chosen) => this.#show(column, chosen)),
    );
    const trial = this.suite.trial(this.row, column, repeat);
    const change = ["broken", "fixed"].find((name) => columns[column][name].has(this.row));
    const figures = [...(change ? [`${change} since the baseline`] : []), ...(trial?.figures ?? [])];
    fill(
      this.outcome,
      el("p.figures", {}, statusBadge(statuses[repeat]), el("span.muted", {}, figures.join(" · "))),
      trial ? this.#trial(trial) : statuses[repeat] !== "not run" && this.#leftOut(),
    );
  }

  #switch(name, options, current, choose) {
    const buttons = options.map(([status, label], number) => {
      const onclick = () => {
        choose(number);
        this.switches.querySelector(`[aria-label="${name}"] [aria-pressed="true"]`).focus();
      };
      const state = { "aria-pressed": number === current, "aria-label": `${label}: ${status}` };
      return el("button", { type: "button", onclick, ...state }, statusBadge(status, ""), label);
    });
    return el("div", { role: "group", "aria-label": name }, buttons);
  }

  #trial({ reason, checks, output, ran, trace }) {
    const fields = new Map(Object.entries(output ?? {}));
    const drawn = (name) => {
      const own = checks.filter((check) => check.field === name);
      const view = new ValueView(this.command, placeTerms(textsIn(fields.get(name)), own, this.suite.wholeWords));
      return view.draw(fields.get(name));
    };
    const leading = [...LEADING_FIELDS].filter(([name]) => fields.has(name));
    const others = [...fields.keys()].filter((name) => !LEADING_FIELDS.has(name));
    const rest = el("dl.entries", {}, others.map((name) => [el("dt", {}, name), el("dd", {}, drawn(name))]));
    const marked = checks.some((check) => check.found.length);
    return [
      reason && part("Reason", this.values.draw(reason)),
      checks.length > 0 && part("Checks", el("ul.checks", {}, checks.map((check) => this.#check(check)))),
      leading.map(([name, title]) => part(title, el("div.field", { "data-field": name }, drawn(name)))),
      marked && el("p.marks", {}, "Terms: ", termMark("wanted", "wanted"), " ", termMark("unwanted", "unwanted")),
      others.length > 0 && part(leading.length ? "Rest of the output" : "Output", rest),
      !isEmpty(ran) && part("What ran", this.values.draw(ran)),
      !isEmpty(trace) && part("Trace", this.values.drawRecords(trace)),
    ];
  }

  #check({ oracle, category, passed, advisory, message, found }) {
    const aside = [category, advisory && "advisory"].filter(Boolean).join(", ");
    const said = message || (found.length ? `found ${found.map((term) => `"${term}"`).join(", ")}` : "");
    return el(
      "li",
      {},
      statusBadge(passed ? "passed" : "failed"),
      el("div", {}, el("b", {}, oracle), " ", el("span.muted", {}, aside), " ", said && this.values.draw(said)),
    );
  }
}
