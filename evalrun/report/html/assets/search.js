// What a search compares. Texts are folded as scoring/folding.py folds them for terms.

const OUR_OWN = new RegExp(`${GAP.source}|${MARK_SIGNS.source}`, "g");
const FOLDINGS = [
  [/[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu, ""],
  // The vowels and the stretching of Arabic and Hebrew are optional.
  [/[\u064b-\u065f\u0670\u0640\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7]/g, ""],
  [/i\u0307|ı/g, "i"],
  [/ß/g, "ss"],
  [/ς/g, "σ"],
  [/["‘’‚‛′ʼ´“”„‟″«»‹›「」『』]/g, "'"],
  [/[‐‑‒–—―−﹘﹣]/g, "-"],
  [/[٠-٩۰-۹]/g, (digit) => String(digit.charCodeAt(0) % 16)],
  [/\*+|`|~~/g, ""],
  [/\s+/g, " "],
];

function fold(text) {
  let folded = text.replace(OUR_OWN, "").replaceAll("´", "'").normalize("NFKC").toLowerCase();
  for (const [pattern, replacement] of FOLDINGS) folded = folded.replace(pattern, replacement);
  return folded;
}

/** All the texts in a value, a line each, so that no phrase runs from one into the next. */
const searchableText = (value) => textsIn(value).map(fold).join("\n");

/** Each word by itself, and each quoted phrase whole. A quote that is still being typed counts as closed. */
function searchTerms(query) {
  const found = query.matchAll(/["“„]([^"“”]*)["“”]?|\S+/g);
  return Array.from(found, ([word, phrase]) => fold(phrase ?? word).trim()).filter(Boolean);
}
