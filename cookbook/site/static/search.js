// Lists the sections (from sections.js) that match the query, best first.

const EXCERPT = 180;
const FILLER = new Set(
  `a an and are can do does for how i in is it my of or the to what when which why
   什么 是 的 了 吗 呢 和 在 我 怎么 怎样 如何 为什么`.split(/\s+/),
);
const ENDING = "(?:e?s|ed|ing)?";
const CHAPTER = /\b(?:chapter|ch\.?)\s*(\d+)|第\s*(\d+|[零一二三四五六七八九十]+)\s*章/;
const HAN = /\p{Script=Han}/u;

const chinese = document.documentElement.lang.startsWith("zh");
const query = new URLSearchParams(location.search).get("q") ?? "";
const segmenter = new Intl.Segmenter("zh", { granularity: "word" });

// Quoted phrases, and the words outside them. Filler is dropped unless there is nothing else.
function termsOf(text) {
  const terms = text.split(/["“”]/).flatMap((part, i) => {
    if (i % 2) return part.trim() || [];
    return [...segmenter.segment(part)].filter((s) => s.isWordLike).map((s) => s.segment);
  });
  const telling = terms.filter((term) => !FILLER.has(term));
  return telling.length ? telling : terms;
}

// The words in a row: as whole words, and with the last unfinished. Chinese has no edge to a word.
function matcher(...words) {
  const source = words
    .flatMap((word) => word.split(/[\s-]+/))
    .map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join(`${ENDING}[\\s-]*`);
  const [start, end] = HAN.test(source) ? ["", ""] : ["(?<![a-z0-9])", `${ENDING}(?![a-z0-9])`];
  return { part: new RegExp(start + source, "gi"), whole: new RegExp(start + source + end, "gi") };
}

// From 0 to 1: repeats add less and less, and a part of a word counts for very little.
function presence(text, { part, whole }) {
  const n = text.match(whole)?.length ?? 0;
  return n ? n / (n + 1) : text.search(part) < 0 ? 0 : 0.01;
}

// The more of a heading that a term is, the more the section is about it.
function prominence(heading, pattern) {
  const share = (heading.match(pattern.whole)?.[0].length ?? 0) / heading.length;
  return presence(heading, pattern) * (1 + share);
}

const best = (names, pattern) => Math.max(0, ...names.map((name) => prominence(name, pattern)));
const isAll = (name, pattern) => name.match(pattern.whole)?.[0].length === name.length;

// One score for each section. A title outweighs a heading, a heading a table's row for that very
// term, such a row the text, and a rare term a common one.
function scores(pattern) {
  const found = SECTIONS.map(
    ({ page, heading, names, rows, text }) =>
      (heading === page ? 2 * best([page, ...names], pattern) : presence(page, pattern)) +
      3 * best([heading, ...names], pattern) +
      (rows.some((row) => isAll(row, pattern)) ? 1 : 0) +
      presence(text, pattern),
  );
  const rarity = Math.log(1 + SECTIONS.length / (1 + found.filter(Boolean).length));
  return found.map((score) => score * rarity);
}

// "chapter 3" and 第三章 choose the page whose title starts with 03.
function chapterIn(text) {
  const [named, english, chinese] = text.match(CHAPTER) ?? [];
  if (!named) return { rest: text };
  const [tens, ones] = (chinese ?? "").split("十").map((digit) => "零一二三四五六七八九".indexOf(digit));
  const spelled = ones === undefined ? tens : 10 * (tens || 1) + ones;
  const number = english ?? (/\d/.test(chinese) ? chinese : String(spelled));
  return { chapter: `${number.padStart(2, "0")} `, rest: text.replace(named, " ") };
}

function search(terms, pairs, chapter = "") {
  const [needed, extra] = [terms.map(scores), pairs.map(scores)];
  const ranked = SECTIONS.map((section, i) => ({
    section,
    matched: needed.filter((term) => term[i]).length,
    score:
      [...needed, ...extra].reduce((sum, term) => sum + term[i], 0.001) *
      (section.editions.includes(chinese ? "zh" : "en") ? 1 : 0.3),
  })).filter(({ section }) => section.page.startsWith(chapter));
  // Where no section has every term, those that have the most will do, if that is over half.
  const most = Math.max(...ranked.map(({ matched }) => matched));
  return ranked
    .filter(({ matched }) => matched === most && (terms.length ? most > terms.length / 2 : chapter))
    .sort((a, b) => b.score - a.score)
    .map(({ section }) => section);
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function excerpt(text, patterns) {
  const tried = [...patterns.map((p) => p.whole), ...patterns.map((p) => p.part)];
  const hit = tried.map((pattern) => text.matchAll(pattern).next().value).find(Boolean);
  if (!hit) return [text.slice(0, EXCERPT)];
  const from = Math.max(0, hit.index - EXCERPT / 3);
  return [
    (from ? "…" : "") + text.slice(from, hit.index),
    element("mark", {}, hit[0]),
    text.slice(hit.index + hit[0].length, from + EXCERPT) + (from + EXCERPT < text.length ? "…" : ""),
  ];
}

const { chapter, rest } = chapterIn(query.normalize("NFKC").toLowerCase());
const words = termsOf(rest);
const terms = words.map((word) => matcher(word));
// Neighbours in the query count again where they are neighbours in the text. That also rejoins a
// word which the segmenter does not know, such as 门控.
const pairs = words.slice(1).map((word, i) => matcher(words[i], word));
const found = search(terms, pairs, chapter);

function result({ url, page, heading, text }) {
  const link = element("a", { href: url }, heading === page ? page : `${page} › ${heading}`);
  return element("li", {}, link, element("p", {}, ...excerpt(text, [...pairs, ...terms])));
}

document.getElementById("query").value = query;
document.querySelector("a.edition").search = location.search;
document.getElementById("results").append(...found.map(result));
if (query.trim()) {
  document.getElementById("count").textContent = chinese
    ? `有 ${found.length} 节与“${query}”匹配。`
    : `Sections that match “${query}”: ${found.length}`;
}
