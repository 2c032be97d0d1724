// Lists the sections (from sections.js) that hold every word of the query, best first.

const EXCERPT = 180;
const chinese = document.documentElement.lang.startsWith("zh");
const query = new URLSearchParams(location.search).get("q") ?? "";
const words = query.toLowerCase().split(/\s+/).filter(Boolean);

const count = (text, word) => text.toLowerCase().split(word).length - 1;

function rank(section) {
  const hits = words.map((word) => 10 * count(section.heading, word) + count(section.text, word));
  if (!words.length || hits.includes(0)) return 0;
  // The reader's own edition comes first.
  return hits.reduce((a, b) => a + b) + (section.chinese === chinese ? 1000 : 0);
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function excerpt(text) {
  const at = text.toLowerCase().indexOf(words[0]);
  if (at < 0) return [text.slice(0, EXCERPT)];
  const from = Math.max(0, at - EXCERPT / 3);
  const end = at + words[0].length;
  return [
    (from ? "…" : "") + text.slice(from, at),
    element("mark", {}, text.slice(at, end)),
    text.slice(end, from + EXCERPT) + (from + EXCERPT < text.length ? "…" : ""),
  ];
}

function result({ url, page, heading, text }) {
  const link = element("a", { href: url }, heading === page ? page : `${page} › ${heading}`);
  return element("li", {}, link, element("p", {}, ...excerpt(text)));
}

const found = SECTIONS.filter(rank).sort((a, b) => rank(b) - rank(a));
document.querySelector(".sidebar-search").value = query;
document.getElementById("results").append(...found.map(result));
document.getElementById("count").textContent = chinese
  ? `有 ${found.length} 节包含“${query}”。`
  : `Sections that contain “${query}”: ${found.length}`;
