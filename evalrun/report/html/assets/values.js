// Draws any JSON value, with terms marked and with a note wherever excerpts.py left something out.

const GAP = /\ufdd0(\d+) (characters|items|entries)\ufdd1/g;
// As excerpts.py writes them. Shortening may have cut off either end of a mark.
const MARK_KINDS = { "\ufdd2": "wanted", "\ufdd3": "unwanted", "\ufdd5": "missing" };
const MARKED = /([\ufdd2\ufdd3\ufdd5])/;
const MARK_SIGNS = /[\ufdd2-\ufdd5]/g;
const SHORT_TEXT = 40;
const FOLDED_CHARACTERS = 1200;
const FOLDED_LINES = 14;

const isObject = (value) => typeof value === "object" && value !== null;
const isEmpty = (value) => value === null || value === undefined || (isObject(value) && !Object.keys(value).length);
const isBrief = (value) => !isObject(value) && String(value).length <= SHORT_TEXT && !String(value).match(GAP);

function textsIn(value) {
  if (typeof value === "string") return [value];
  return isObject(value) ? Object.values(value).flatMap(textsIn) : [];
}

const termMark = (kind, text) => el(`mark.${kind}`, { title: kind }, text);

function withMarks(text) {
  return text.split("\ufdd4").map((piece) => {
    const [plain, sign, term] = piece.split(MARKED);
    return [plain, term && termMark(MARK_KINDS[sign], term)];
  });
}

/** Shows the first lines of a long text, and the rest on request. */
function folded(content) {
  const toggle = () => {
    const isFolded = box.classList.toggle("folded");
    fill(more, isFolded ? "Show all" : "Show less").setAttribute("aria-expanded", !isFolded);
    if (isFolded) more.scrollIntoView({ block: "nearest" });
  };
  const more = button("Show all", toggle, { "aria-expanded": false });
  const box = el("div.long.folded", {}, content, more);
  return box;
}

class ValueView {
  /** `command` prints what was left out. */
  constructor(command) {
    this.command = command;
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

  /** Those of an object's entries that hold something. */
  drawFilled(object) {
    const entries = Object.entries(object).filter(([, item]) => !isEmpty(item));
    return entries.length > 0 && this.draw(Object.fromEntries(entries));
  }

  /** Records of a few brief values, such as the attempts in a trace, read best as a table. */
  drawRecords(records) {
    const flat = records.every((record) => isObject(record) && Object.values(record).every(isBrief));
    const keys = flat ? [...new Set(records.flatMap(Object.keys))] : [];
    if (!keys.length || keys.length > 8) return this.draw(records);
    const row = (record) => keys.map((key) => el("td", {}, Object.hasOwn(record, key) && this.draw(record[key])));
    const head = el("thead", {}, el("tr", {}, keys.map((key) => el("th", { scope: "col" }, key))));
    const body = el("tbody", {}, records.map((record) => el("tr", {}, row(record))));
    return el("div.scroll", {}, el("table.records", {}, head, body));
  }

  #text(text) {
    const parts = [];
    let reached = 0;
    for (const { 0: whole, 1: count, 2: noun, index } of text.matchAll(GAP)) {
      const note = [`${counted(Number(count))} ${noun} left out: see `, el("code", {}, this.command)];
      parts.push(withMarks(text.slice(reached, index)), el("span.gap", {}, note));
      reached = index + whole.length;
    }
    const drawn = el("span.text", { dir: "auto" }, parts, withMarks(text.slice(reached)));
    return text.length > FOLDED_CHARACTERS || text.split("\n").length > FOLDED_LINES ? folded(drawn) : drawn;
  }
}
