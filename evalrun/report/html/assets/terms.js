// Finds where the terms that a check reported stand in a text. It follows the rules of scoring/terms.py,
// but decides nothing: a term that it cannot place is only left unmarked.

const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}ー々";
const NEEDS_NO_BOUNDARY = new RegExp(`[${UNSPACED}\\p{sc=Hangul}\\p{sc=Arabic}\\p{sc=Hebrew}]`, "u");
const SPACE_BESIDE_UNSPACED = new RegExp(`(?<=[${UNSPACED}]) (?!-\\d)| (?=[${UNSPACED}])`, "gu");
const LETTER_WITH_MARKS = /[^][\p{M}\u1160-\u11ff\uff9e\uff9f]*/gu;
const EMPHASES = [
  /(?<![\d*])(\*{2,3})[^\s*](?:[^*]{0,500}[^\s*])?\1/g,
  /(?<![a-z\d*])(\*)[^\s*](?:[^*]{0,500}[^\s*])?\*(?![a-z\d])/g,
  /(?<![a-z\d_])(_{1,3})[^\s_](?:[^_]{0,500}[^\s_])?\1(?![a-z\d_])/g,
  /(~~)[^~]{1,500}~~/g,
  /(`)[^`]{1,500}`/g,
];

function foldLetter(letter) {
  return letter
    .replace(/[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu, "")
    .replace(/[\uff00-\uffef]+/g, (wide) => wide.normalize("NFKC"))
    .toLowerCase()
    .toUpperCase()
    .toLowerCase()
    .normalize("NFC")
    .replace("i\u0307", "i")
    .replace(/["‘’‚‛′ʼ´“”„‟″«»‹›「」『』]/, "'")
    .replace(/[‐‑‒–—―−﹘﹣]/, "-")
    .replace(/\s/, " ");
}

/** The text as it is compared, and for each of its code units the [start, end] that it came from. */
function fold(original) {
  let text = "";
  let sources = [];
  for (const { 0: letter, index } of original.matchAll(LETTER_WITH_MARKS)) {
    text += foldLetter(letter);
    while (sources.length < text.length) sources.push([index, index + letter.length]);
  }
  const drop = (pattern, places) => {
    const dropped = new Set([...text.matchAll(pattern)].flatMap(places));
    if (!dropped.size) return false;
    const kept = (_, at) => !dropped.has(at);
    [text, sources] = [text.split("").filter(kept).join(""), sources.filter(kept)];
    return true;
  };
  const bothEnds = ({ 0: whole, 1: marks, index }) =>
    [...marks].flatMap((_, at) => [index + at, index + whole.length - 1 - at]);
  while (EMPHASES.some((emphasis) => drop(emphasis, bothEnds)));
  drop(/(?<=^| ) /g, ({ index }) => index);
  drop(SPACE_BESIDE_UNSPACED, ({ index }) => index);
  return { text, sources };
}

const isDigit = (character = "") => /\p{Nd}/u.test(character);

function isWord(character = "") {
  if (/[\p{Nd}¼-¾⅐-⅞]/u.test(character)) return true;
  return /[\p{L}\p{M}]/u.test(character) && !NEEDS_NO_BOUNDARY.test(character);
}

/** Whether the character is a joint, as in 5,000 or user_id. */
function joins(text, at) {
  if (text[at] === "_") return isWord(text[at - 1]) && isWord(text[at + 1]);
  return [".", ",", ":"].includes(text[at]) && isDigit(text[at - 1]) && isDigit(text[at + 1]);
}

function splitsWord(text, cut) {
  return (isWord(text[cut - 1]) && isWord(text[cut])) || joins(text, cut) || joins(text, cut - 1);
}

function changesSign(text, start) {
  if (isDigit(text[start])) return text[start - 1] === "-" && " ([{".includes(text[start - 2] ?? " ");
  return text[start] === "-" && isDigit(text[start + 1]) && isWord(text[start - 1]);
}

function occurrences(wording, { text, sources }, wholeWords) {
  const spans = [];
  for (let at = wording ? text.indexOf(wording) : -1; at >= 0; at = text.indexOf(wording, at + 1)) {
    const end = at + wording.length;
    if (wholeWords && (splitsWord(text, at) || splitsWord(text, end) || changesSign(text, at))) continue;
    spans.push([sources[at][0], sources[end - 1][1]]);
  }
  return spans;
}

/** For the texts of one field: a map from each to what its characters are, "wanted", "unwanted" or neither. */
function placeTerms(texts, checks, wholeWords) {
  const kinds = new Map();
  const folded = checks.some((check) => check.found.length) ? texts.map(fold) : [];
  // Unwanted terms go last, so that they show where the two overlap.
  for (const check of [...checks].sort((one, other) => one.unwanted - other.unwanted)) {
    for (const term of check.found) {
      const wording = fold(term).text.trim();
      let spans = folded.map((one) => occurrences(wording, one, wholeWords));
      // The check did find it, so its oracle must be set to match parts of words.
      if (!spans.some((some) => some.length)) spans = folded.map((one) => occurrences(wording, one, false));
      texts.forEach((text, number) => {
        if (!kinds.has(text)) kinds.set(text, new Array(text.length));
        for (const span of spans[number]) kinds.get(text).fill(check.unwanted ? "unwanted" : "wanted", ...span);
      });
    }
  }
  return kinds;
}
