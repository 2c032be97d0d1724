// What the theme lacks: tables that fit any width, and a keyboard's way to everything.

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
  new ResizeObserver(([{ contentRect }]) => {
    if (fittedTo === contentRect.width) return;
    fittedTo = contentRect.width;
    // Not at once: a change of size within the observer's own call is reported as an error.
    requestAnimationFrame(() => {
      table.classList.remove("stacked");
      table.classList.toggle("stacked", table.offsetWidth > fittedTo + 1);
      table.dataset.fitted = "";
    });
  }).observe(parent);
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
  document.querySelectorAll("article table").forEach(fitTable);
  operateDrawer(one("#__navigation"), one(".sidebar-drawer"), one(".sidebar-tree").ariaLabel);
  operateDrawer(one("#__toc"), one(".toc-drawer"), one(".toc-title")?.textContent.trim());
});
