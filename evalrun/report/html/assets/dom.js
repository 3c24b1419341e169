// Elements are built from nodes and text alone: no string is ever parsed as markup.

const UNSAFE = /\r(?!\n)|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]/g;

/** Spells out control characters and the marks that reorder text. */
function visible(text) {
  return text.replace(UNSAFE, (character) => {
    const code = character.charCodeAt(0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/** Replaces an element's content. Children may be nested in arrays; null, false and "" are left out. */
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

/** el("p.note", { title, onclick }, ...children) */
function el(selector, attributes, ...children) {
  const [name, ...classes] = selector.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key.slice(2), value);
    else if (value !== null) element.setAttribute(key, visible(String(value)));
  }
  return fill(element, children);
}

const LOOKS = {
  passed: ["good", "✓"],
  failed: ["bad", "✗"],
  flaky: ["bad", "◐"],
  error: ["warn", "!"],
  timeout: ["warn", "!"],
  measured: ["info", "●"],
};
const NO_VERDICT = ["quiet", "–"];

function statusBadge(status, text = status) {
  const [tone, sign] = LOOKS[status] ?? NO_VERDICT;
  return el(`span.badge.${tone}`, {}, el("span.sign", { "aria-hidden": true }, sign), el("span.word", {}, text));
}

const button = (text, onclick, attributes = {}) => el("button", { type: "button", onclick, ...attributes }, text);
const disclosure = (summary, content) => el("details", {}, el("summary", {}, summary), content);
const part = (title, ...content) => el("section", {}, el("h3", {}, title), content);

const counted = (number) => number.toLocaleString("en");
