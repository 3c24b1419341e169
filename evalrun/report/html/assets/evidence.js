// One trial's checks and output, beside what its case expected.

const ANSWER_FIELDS = new Map([
  ["answer", "Answer"],
  ["reply", "Reply"],
]);
const PASSAGE_FIELDS = ["passages", "context"];

/** The ids of the relevant documents, which a case gives as a list or with grades. */
function expectedDocuments({ documents }) {
  if (Array.isArray(documents)) return documents.map(String);
  return Object.keys(documents ?? {}).filter((id) => documents[id] > 0);
}

class Evidence {
  /** `earlier` is the baseline's answer to a case that has broken since, if the page holds it. */
  constructor(values, trial, expected, earlier) {
    Object.assign(this, { values, trial, expected, earlier });
    this.fields = new Map(Object.entries(trial.output ?? {}));
  }

  draw() {
    const { reason, checks, values, ran, trace } = this.trial;
    const answerField = [...ANSWER_FIELDS.keys()].find((name) => this.fields.has(name));
    const passageField = PASSAGE_FIELDS.find((name) => this.fields.has(name));
    const others = [...this.fields.keys()].filter((name) => ![answerField, passageField, "extra"].includes(name));
    const rest = others.map((name) => [el("dt", {}, name), el("dd", {}, this.#field(name))]);
    const restTitle = answerField || passageField ? "Rest of the output" : "Output";
    const figures = values.map(([label, value]) => el("li", {}, el("span.muted", {}, label), " ", el("b", {}, value)));
    return [
      reason && part("Reason", this.values.draw(reason)),
      this.#answers(answerField),
      checks.length > 0 && part("Checks", el("ul.checks", {}, checks.map((check) => this.#check(check)))),
      figures.length > 0 && part("Values", el("ul.chips.values", {}, figures)),
      this.#expected(),
      passageField && this.#passages(passageField),
      rest.length > 0 && part(restTitle, el("dl.entries", {}, rest)),
      this.fields.has("extra") && part("Extra", this.#field("extra")),
      !isEmpty(ran) && part("What ran", this.values.draw(ran)),
      !isEmpty(trace) && part("Trace", this.values.drawRecords(trace)),
    ];
  }

  #field(name) {
    return this.values.draw(this.fields.get(name));
  }

  #answers(name) {
    const box = (title, field, content) => part(title, el("div.field", { "data-field": field }, content));
    const isCompared = this.earlier !== undefined;
    const boxes = [
      isCompared && box("Before, in the baseline", "earlier", this.values.draw(this.earlier)),
      name && box(isCompared ? "After, in this run" : ANSWER_FIELDS.get(name), name, this.#field(name)),
      !isEmpty(this.expected.answer) && box("Reference answer", "reference", this.values.draw(this.expected.answer)),
    ];
    const hasMarks = textsIn(this.trial.output).some((text) => MARKED.test(text));
    const key = ["Marked: ", termMark("wanted", "wanted"), " ", termMark("unwanted", "unwanted or unsupported")];
    return [el("div.side-by-side", {}, boxes), hasMarks && el("p.marks", {}, key)];
  }

  #expected() {
    const { answer, ...others } = this.expected;
    return !isEmpty(others) && part("Expected", this.values.draw(others));
  }

  #passages(name) {
    const passages = this.fields.get(name);
    if (!Array.isArray(passages) || !passages.some(isObject)) {
      return part("Passages", el("div.field", { "data-field": "context" }, this.#field(name)));
    }
    const relevant = expectedDocuments(this.expected);
    const content = (passage) => (isObject(passage) ? this.#passage(passage, relevant) : this.values.draw(passage));
    const items = passages.map((passage) => el("li", {}, content(passage)));
    // Where the list was shortened, or a passage has no id, the page cannot tell what is missing.
    const ids = passages.map((passage) => passage?.id);
    const missing = ids.some(isEmpty) ? [] : relevant.filter((id) => !ids.includes(id));
    return part(
      "Passages",
      missing.length > 0 && el("p.missing", {}, statusBadge("failed", "not retrieved"), " ", missing.join(", ")),
      el("div.field", { "data-field": "context" }, el("ol.items.passages", {}, items)),
    );
  }

  #passage({ id, text, score, metadata, ...others }, relevant) {
    const heading = [
      !isEmpty(id) && el("b", { dir: "auto" }, String(id)),
      typeof score === "number" && el("span.muted", {}, `score ${Number(score.toPrecision(4))}`),
      relevant.includes(id) && statusBadge("passed", "expected document"),
    ];
    return [
      el("p.source", {}, heading),
      !isEmpty(text) && this.values.draw(text),
      this.values.drawFilled(others),
      !isEmpty(metadata) && disclosure("Metadata", this.values.draw(metadata)),
    ];
  }

  #check({ oracle, category, passed, advisory, message, details }) {
    const aside = [category, advisory && "advisory"].filter(Boolean).join(", ");
    const heading = [el("b", {}, oracle), " ", el("span.muted", {}, aside), " ", message && this.values.draw(message)];
    const content = el("div", {}, heading, isObject(details) && el("div.details", {}, this.#details(details)));
    return el("li", {}, statusBadge(passed ? "passed" : "failed"), content);
  }

  #details({ claims, unsupported, ...others }) {
    return [
      this.#statements(claims, "claim") || this.values.drawFilled({ claims }),
      this.#statements(unsupported, "text") || this.values.drawFilled({ unsupported }),
      this.values.drawFilled(others),
    ];
  }

  /** A judge's claims, or the sentences without support. False for anything of another shape. */
  #statements(items, textKey) {
    if (!Array.isArray(items) || !items.some((item) => item?.[textKey])) return false;
    const statement = (item) => {
      if (!isObject(item)) return this.values.draw(item);
      const { [textKey]: text, supported, ...about } = item;
      const badge = supported ? statusBadge("passed", "supported") : statusBadge("failed", "unsupported");
      return el("li", {}, badge, el("div", {}, this.values.draw(text), this.values.drawFilled(about)));
    };
    return el("ul.claims", {}, items.map(statement));
  }
}
