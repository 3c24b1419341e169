// One trial's checks and output, beside what its case expected.

const ANSWER_FIELDS = new Map([
  ["answer", "Answer"],
  ["reply", "Reply"],
]);
const PASSAGE_FIELDS = ["passages", "context"];
const MARK_MEANINGS = { wanted: "wanted", unwanted: "unwanted or unsupported", missing: "missing from the answer" };

/** The relevant documents, each as the ids of which any will do. A case gives them as a list or with grades. */
function expectedDocuments({ documents }) {
  const listed = Array.isArray(documents) ? documents : Object.keys(documents ?? {}).filter((id) => documents[id] > 0);
  return listed.map((item) => [item].flat().map(String));
}

/** `turns` are those of the case, and `change` is what differs from the baseline's output, if the case has broken. */
function drawTrial(values, trial, expected, turns, change) {
  const { reason, checks, ran, trace } = trial;
  const checksOf = (turn) => checks.filter((check) => check.turn === turn);
  const figure = ([label, value]) => el("li", {}, el("span.muted", {}, label), " ", el("b", {}, value));
  const figures = trial.values.length > 0 && part("Values", el("ul.chips.values", {}, trial.values.map(figure)));
  const sent = trial.turns ?? [];
  const conversation = sent.map((turn, place) => {
    if (!isObject(turn)) return values.draw(turn);
    const { input, ...output } = turn;
    const evidence = new Evidence(values, output, checksOf(place + 1), turns[place]?.expected ?? {});
    return drawTurn(values, place, input, evidence.status, evidence.draw());
  });
  // Shortening leaves a note in place of the last turns, which did run.
  const unsent = sent.every(isObject) ? turns.slice(sent.length) : [];
  const notRun = unsent.map((turn, after) => drawTurn(values, sent.length + after, turn.input ?? turn, "not run"));
  return [
    reason && part("Reason", values.draw(reason)),
    conversation,
    notRun,
    new Evidence(values, trial.output, checksOf(null), expected, change).draw(figures),
    !isEmpty(ran) && part("What ran", values.draw(ran)),
    !isEmpty(trace) && part("Trace", values.drawRecords(trace)),
  ];
}

function drawTurn(values, place, input, status, content) {
  const asked = [el("b.unbroken", {}, `Turn ${place + 1}`), values.draw(input), status && statusBadge(status)];
  return el("section.turn", {}, el("div.asked", {}, asked), content);
}

/** One output: a whole trial's, or one turn's. */
class Evidence {
  constructor(values, output, checks, expected, change) {
    Object.assign(this, { values, output, checks, expected, change });
    this.fields = new Map(Object.entries(output ?? {}));
  }

  /** The worst of its binding checks, if it has any. */
  get status() {
    const binding = this.checks.filter((check) => !check.advisory).map((check) => check.status);
    return ["error", "failed", "passed"].find((status) => binding.includes(status));
  }

  /** `figures` stand after the checks. */
  draw(figures) {
    const { checks, fields, values } = this;
    const answerField = [...ANSWER_FIELDS.keys()].find((name) => fields.has(name));
    const passageField = PASSAGE_FIELDS.find((name) => fields.has(name));
    const placed = [answerField, passageField, "timeLine", "extra"];
    const others = [...fields.keys()].filter((name) => !placed.includes(name));
    const rest = others.map((name) => [el("dt", {}, name), el("dd", {}, this.#field(name))]);
    const restTitle = answerField || passageField ? "Rest of the output" : "Output";
    return [
      this.#whatChanged(),
      this.#answers(answerField),
      checks.length > 0 && part("Checks", el("ul.checks", {}, checks.map((check) => this.#check(check)))),
      Array.isArray(fields.get("timeLine")) && part("Steps", timeLine(values, fields.get("timeLine"))),
      figures,
      this.#expected(),
      passageField && this.#passages(passageField),
      rest.length > 0 && part(restTitle, el("dl.entries", {}, rest)),
      fields.has("extra") && part("Extra", this.#field("extra")),
    ];
  }

  #field(name) {
    return this.values.draw(this.fields.get(name));
  }

  #box(title, field, value) {
    return part(title, el("div.field", { "data-field": field }, this.values.draw(value)));
  }

  /** Whether the baseline's answer can stand beside this one, as nothing of either was left out. */
  get #isComparedWhole() {
    const { part: name, before, after } = this.change ?? {};
    const answer = this.fields.get("answer");
    return name === "answer" && !isEmpty(before) && typeof answer === "string" && fold(answer).trim() === fold(after);
  }

  #whatChanged() {
    if (isEmpty(this.change?.before) || this.#isComparedWhole) return null;
    const { part: name, before, after } = this.change;
    const boxes = [this.#box(`Before: ${name}`, "earlier", before), this.#box(`After: ${name}`, "later", after)];
    return el("div.side-by-side", {}, boxes);
  }

  #answers(name) {
    const isCompared = this.#isComparedWhole;
    const reference = this.checks.find((check) => check.details?.reference)?.details.reference ?? this.expected.answer;
    const boxes = [
      isCompared && this.#box("Before, in the baseline", "earlier", this.change.before),
      name && this.#box(isCompared ? "After, in this run" : ANSWER_FIELDS.get(name), name, this.fields.get(name)),
      !isEmpty(reference) && this.#box("Reference answer", "reference", reference),
    ];
    const shown = textsIn([this.output, reference]);
    const used = Object.entries(MARK_KINDS).filter(([sign]) => shown.some((text) => text.includes(sign)));
    const key = used.map(([, kind]) => [" ", termMark(kind, MARK_MEANINGS[kind])]);
    return [el("div.side-by-side", {}, boxes), key.length > 0 && el("p.marks", {}, "Marked:", key)];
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
    const missing = ids.some(isEmpty) ? [] : relevant.filter((any) => !any.some((id) => ids.includes(id)));
    const missingIds = missing.map((any) => any.join(" or ")).join(", ");
    return part(
      "Passages",
      missing.length > 0 && el("p.missing", {}, statusBadge("failed", "not retrieved"), " ", missingIds),
      el("div.field", { "data-field": "context" }, el("ol.items.passages", {}, items)),
    );
  }

  #passage({ id, text, score, metadata, ...others }, relevant) {
    const heading = [
      !isEmpty(id) && el("b", { dir: "auto" }, String(id)),
      typeof score === "number" && el("span.muted", {}, `score ${Number(score.toPrecision(4))}`),
      relevant.flat().includes(id) && statusBadge("passed", "expected document"),
    ];
    return [
      el("p.source", {}, heading),
      !isEmpty(text) && this.values.draw(text),
      this.values.drawFilled(others),
      !isEmpty(metadata) && disclosure("Metadata", this.values.draw(metadata)),
    ];
  }

  #check({ oracle, category, status, advisory, message, details }) {
    const aside = [category, advisory && "advisory"].filter(Boolean).join(", ");
    const heading = [el("b", {}, oracle), " ", el("span.muted", {}, aside), " ", message && this.values.draw(message)];
    const { statements, rest } = details ?? {};
    const evidence = [
      Array.isArray(statements) && el("ul.claims", {}, statements.map((statement) => this.#statement(statement))),
      rest && this.values.drawFilled(rest),
    ];
    const content = el("div", {}, heading, evidence.some(Boolean) && el("div.details", {}, evidence));
    return el("li", {}, statusBadge(status), content);
  }

  /** A judge's claim, a sentence without support, or a quote that was not retrieved. */
  #statement(statement) {
    if (!isObject(statement)) return this.values.draw(statement);
    const { verdict, holds, text, about } = statement;
    const content = el("div", {}, this.values.draw(text), about && this.values.drawFilled(about));
    return el("li", {}, statusBadge(holds ? "passed" : "failed", verdict), content);
  }
}
