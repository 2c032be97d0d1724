// What the theme lacks: tables that fit any width, a keyboard's way to everything, a switch of
// language that keeps the place, and downloads from a folder.

// A table that would be cut off is shown row by row, each value beside its column's name.
function fitTable(table) {
  const [first] = table.rows;
  const names = first?.querySelector("th") ? [...first.cells].map((cell) => cell.textContent) : [];
  for (const cell of table.querySelectorAll("td")) {
    cell.dataset.column = names[cell.cellIndex] ?? "";
    cell.classList.toggle("prose", cell.textContent.length > 30);
    const value = document.createElement("div");
    value.append(...cell.childNodes);
    cell.append(value);
  }
  const parent = table.parentElement;
  let fittedTo;
  function fit() {
    const { paddingLeft, paddingRight } = getComputedStyle(parent);
    const room = parent.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight);
    if (room === fittedTo) return;
    fittedTo = room;
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > room + 1);
  }
  fit();
  // Not at once: a change of size within the observer's own call is reported as an error.
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(parent);
}

// Printed sentences wrap. Lines that are set in columns cannot, so each run of them scrolls.
function keepColumns(output) {
  const runs = output.textContent.split(/((?:^.*(?:\S {2,}\S|[│─━]).*\n?)+)/m);
  if (runs.length === 1) return;
  const scrolling = (textContent) => Object.assign(document.createElement("span"), { className: "columns", textContent });
  output.replaceChildren(...runs.map((run, i) => (i % 2 ? scrolling(run) : run)));
}

const target = () => document.getElementById(decodeURIComponent(location.hash.slice(1)));

// The browser went to the address's section before the tables above it took their height.
function goToTarget() {
  const isNewVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (isNewVisit) target()?.scrollIntoView({ behavior: "instant" });
}

// The last section that has reached the upper part of the screen, or one too near the end to do so.
function sectionInView(sections) {
  const top = (section) => section.getBoundingClientRect().top;
  const isAtEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
  if (isAtEnd && sections.includes(target()) && top(target()) > 0) return sections.indexOf(target());
  return sections.findLastIndex((section) => top(section) < innerHeight / 4);
}

function switchEdition(link, notice) {
  link.addEventListener("click", (event) => {
    if (!notice) return;
    event.preventDefault();
    event.stopPropagation(); // The menu stays open.
    notice.hidden = false;
  });
  const [sections, anchors] = [[...document.querySelectorAll("article section")], JSON.parse(link.dataset.anchors)];
  if (sections.length !== anchors.length) return;
  for (const type of ["pointerdown", "click"]) {
    link.addEventListener(type, () => (link.hash = anchors[sectionInView(sections)] ?? ""));
  }
}

// From a folder, a browser shows a linked file and will not save it. The script calls `saveFile`.
function downloadByScript(event) {
  if (location.protocol !== "file:") return;
  event.preventDefault();
  document.head.append(Object.assign(document.createElement("script"), { src: `${event.currentTarget.href}.js` }));
}

function saveFile(download, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
  Object.assign(document.createElement("a"), { download, href }).click();
}

// The theme opens a drawer with a hidden checkbox, whose label no key can reach.
function operateDrawer(checkbox, drawer, name) {
  const buttons = [...document.querySelectorAll(`label[for=${checkbox.id}]:not(.overlay)`)];
  const set = (open) => {
    checkbox.checked = open;
    for (const button of buttons) button.ariaExpanded = open;
  };
  for (const button of buttons) {
    Object.assign(button, { tabIndex: 0, role: "button", ariaLabel: name });
    button.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      set(true);
      drawer.querySelector("a[href]:not([href='#'])")?.focus();
    });
  }
  set(false);
  checkbox.addEventListener("change", () => set(checkbox.checked));
  drawer.addEventListener("click", (event) => event.target.closest("a") && set(false));
  addEventListener("focusin", (event) => {
    if (![drawer, ...buttons].some((node) => node.contains(event.target))) set(false);
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !checkbox.checked) return;
    set(false);
    buttons.find((button) => button.offsetParent)?.focus();
  });
}

addEventListener("DOMContentLoaded", () => {
  const one = (selector) => document.querySelector(selector);
  document.querySelectorAll(".cell_output .highlight pre").forEach(keepColumns);
  document.querySelectorAll("article table").forEach(fitTable);
  goToTarget();
  addEventListener("load", goToTarget); // Pictures have their height only now.
  switchEdition(one("a.edition"), one(".untranslated"));
  one(".download a[download]")?.addEventListener("click", downloadByScript);
  operateDrawer(one("#__navigation"), one(".sidebar-drawer"), one(".sidebar-tree").ariaLabel);
  operateDrawer(one("#__toc"), one(".toc-drawer"), one(".toc-title")?.textContent.trim());
});
