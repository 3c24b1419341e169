// Draws any JSON value, with terms marked and with a note wherever shorten.py left something out.

const GAP = /\ufdd0(\d+) (characters|items|entries)\ufdd1/g;
const SHORT_TEXT = 40;

const isObject = (value) => typeof value === "object" && value !== null;
const isEmpty = (value) => value === null || value === undefined || (isObject(value) && !Object.keys(value).length);
const isBrief = (value) => !isObject(value) && String(value).length <= SHORT_TEXT && !String(value).match(GAP);

function textsIn(value) {
  if (typeof value === "string") return [value];
  return isObject(value) ? Object.values(value).flatMap(textsIn) : [];
}

const termMark = (kind, text) => el(`mark.${kind}`, { title: `${kind} term` }, text);

class ValueView {
  /** `command` prints what was left out, and `kinds` comes from placeTerms. */
  constructor(command, kinds = new Map()) {
    this.command = command;
    this.kinds = kinds;
  }

  draw(value) {
    if (typeof value === "string") return value ? this.#text(value) : el("span.muted", {}, "(blank)");
    if (!isObject(value)) return el("span.literal", {}, String(value));
    if (isEmpty(value)) return el("span.muted", {}, "(none)");
    if (!Array.isArray(value)) {
      const entries = Object.entries(value).map(([key, item]) => [el("dt", {}, key), el("dd", {}, this.draw(item))]);
      return el("dl.entries", {}, entries);
    }
    const items = value.map((item) => el("li", {}, this.draw(item)));
    return el(value.every(isBrief) ? "ul.chips" : "ol.items", {}, items);
  }

  /** Records of a few brief values, such as the steps of a trace, read best as a table. */
  drawRecords(records) {
    const flat = records.every((record) => isObject(record) && Object.values(record).every(isBrief));
    const keys = flat ? [...new Set(records.flatMap(Object.keys))] : [];
    if (!keys.length || keys.length > 8) return this.draw(records);
    const row = (record) => keys.map((key) => el("td", {}, Object.hasOwn(record, key) && this.draw(record[key])));
    const head = el("thead", {}, el("tr", {}, keys.map((key) => el("th", { scope: "col" }, key))));
    const body = el("tbody", {}, records.map((record) => el("tr", {}, row(record))));
    return el("div.scroll", {}, el("table.steps", {}, head, body));
  }

  #text(text) {
    const parts = [];
    let reached = 0;
    for (const { 0: whole, 1: count, 2: noun, index } of text.matchAll(GAP)) {
      const note = [`${counted(Number(count))} ${noun} left out: see `, el("code", {}, this.command)];
      parts.push(this.#marked(text, reached, index), el("span.gap", {}, note));
      reached = index + whole.length;
    }
    return el("span.text", { dir: "auto" }, parts, this.#marked(text, reached, text.length));
  }

  #marked(text, from, to) {
    const kinds = this.kinds.get(text);
    if (!kinds) return text.slice(from, to);
    const runs = [];
    for (let start = from, end = from + 1; end <= to; end++) {
      if (end < to && kinds[end] === kinds[start]) continue;
      runs.push(kinds[start] ? termMark(kinds[start], text.slice(start, end)) : text.slice(start, end));
      start = end;
    }
    return runs;
  }
}
