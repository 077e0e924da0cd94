// @ts-check
"use strict";
// Hover, filters and sorting. Names from result files are only ever set as text.

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
/** @type {(id: string) => HTMLInputElement} */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @type {(tag: string, text: string) => HTMLElement} */
const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });

/** How near to a marker the pointer must be, in the plot's own units. */
const REACH = 16;

/** Of the rows that the filters leave, shows as many as each table's button allows. */
function foldRows() {
  for (const more of all(".more")) {
    const rows = all("tbody tr:not(.gone, .frontier-only .off)", more.previousElementSibling ?? more);
    const limit = Number(more.dataset.rows);
    rows.forEach((row, place) => row.classList.toggle("later", place >= limit));
    more.hidden = rows.length <= limit;
    more.textContent = `Show all ${rows.length} rows`;
  }
}

/** @param {HTMLElement} bar */
function addFilters(bar) {
  const menus = /** @type {HTMLSelectElement[]} */ (all("select", bar));
  /** @type {Map<string | undefined, HTMLElement[]>} */
  const drawn = new Map();
  for (const part of all("g[data-s], tr[data-s]")) {
    if (!drawn.has(part.dataset.s)) drawn.set(part.dataset.s, []);
    drawn.get(part.dataset.s)?.push(part);
  }
  const series = all("section.load").flatMap((section) =>
    all(".legend li", section).map((entry) => ({
      section,
      entry,
      button: all("button", entry)[0],
      parts: drawn.get(entry.dataset.s) ?? [],
      facets: { ...section.dataset, ...entry.dataset },
      words: `${entry.textContent} ${entry.title}`.toLowerCase(),
    })),
  );

  function apply() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const frontierOnly = byId("frontier").checked;
    const listed = new Set();
    let [shown, total] = [0, 0];
    for (const one of series) {
      const matches =
        words.every((word) => one.words.includes(word)) &&
        menus.every((menu) => !menu.value || one.facets[menu.dataset.facet ?? ""] === menu.value);
      const visible = matches && one.button.ariaPressed === "true";
      if (matches) listed.add(one.section);
      one.entry.hidden = !matches;
      for (const part of one.parts) {
        part.classList.toggle("gone", !visible);
        if (part.tagName !== "TR") continue;
        total += 1;
        if (visible && !(frontierOnly && part.classList.contains("off"))) shown += 1;
      }
    }
    for (const one of series) one.section.hidden = !listed.has(one.section);
    document.body.classList.toggle("frontier-only", frontierOnly);
    byId("shown").textContent = shown === total ? "" : `${shown} of ${total} points`;
    foldRows();
  }

  for (const menu of menus) {
    const values = new Set(series.map((one) => one.facets[menu.dataset.facet ?? ""] ?? ""));
    values.delete("");
    for (const value of [...values].sort()) menu.add(new Option(value, value));
    menu.hidden = values.size < 2;
  }
  for (const { section, entry, button } of series) {
    /** @param {boolean} on */
    const spotlight = (on) => {
      for (const curve of all("g.series", section)) {
        curve.classList.toggle("dim", on && curve.dataset.s !== entry.dataset.s);
      }
    };
    button.addEventListener("click", () => {
      button.ariaPressed = String(button.ariaPressed !== "true");
      spotlight(false);
      apply();
    });
    button.addEventListener("pointerenter", () => spotlight(button.ariaPressed === "true"));
    button.addEventListener("pointerleave", () => spotlight(false));
  }
  bar.addEventListener("input", apply);
  bar.hidden = false;
}

/** @param {HTMLTableElement} table */
function addSorting(table) {
  const headers = all("th", table);
  headers.forEach((header, column) => {
    header.replaceChildren(element("button", header.textContent ?? ""));
    header.addEventListener("click", () => {
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      for (const other of headers) other.ariaSort = null;
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      const numeric = header.classList.contains("n");
      const { compare } = new Intl.Collator("en", { numeric: true });
      const keyed = Array.from(table.tBodies[0].rows, (row) => {
        const text = row.cells[column].textContent ?? "";
        return { row, text, number: parseFloat(text.replaceAll(",", "")) };
      });
      // A row without the figure comes last either way.
      keyed.sort((a, b) =>
        numeric
          ? Number(isNaN(a.number)) - Number(isNaN(b.number)) || sign * (a.number - b.number) || 0
          : sign * compare(a.text, b.text),
      );
      table.tBodies[0].replaceChildren();
      for (const { row } of keyed) table.tBodies[0].append(row);
      foldRows();
    });
  });
}

/** @param {HTMLElement} marker */
function describe(marker) {
  const row = byId(`p${marker.dataset.p}`);
  const [name, ...cells] = all("td", row).map((cell) => cell.textContent ?? "");
  const headers = all("th", row.closest("table") ?? row).slice(1);
  const facts = document.createElement("dl");
  cells.forEach((text, column) => {
    if (text !== "" && text !== "–") {
      facts.append(element("dt", headers[column].textContent ?? ""), element("dd", text));
    }
  });
  if (row.title) facts.append(element("dt", "Client"), element("dd", row.title));
  byId("tip").replaceChildren(element("strong", name), facts);
}

/** @param {SVGSVGElement} plot */
function addHover(plot) {
  const tip = byId("tip");
  /** @type {{marker: HTMLElement, x: number, y: number}[] | undefined} */
  let places;
  /** @type {HTMLElement | undefined} */
  let hot;

  /** @param {HTMLElement | undefined} marker */
  function light(marker) {
    if (marker !== hot) {
      hot?.classList.remove("hot");
      marker?.classList.add("hot");
      if (marker) describe(marker);
    }
    hot = marker;
    tip.hidden = !marker;
  }

  /** @param {PointerEvent} event */
  function follow(event) {
    places ??= all("[data-p]", plot).map((marker) => {
      const [x, y] = (marker.getAttribute("d") ?? "").slice(1).split(" ", 2).map(parseFloat);
      return { marker, x, y };
    });
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM()?.inverse());
    let [nearest, least] = [/** @type {HTMLElement | undefined} */ (undefined), REACH];
    for (const { marker, x, y } of places) {
      const distance = Math.hypot(x - at.x, y - at.y);
      if (distance < least && !marker.matches(".gone *, .frontier-only .off")) [nearest, least] = [marker, distance];
    }
    light(nearest);
    if (!nearest) return;
    const fits = event.clientX + 16 + tip.offsetWidth < innerWidth;
    tip.style.left = `${Math.max(0, fits ? event.clientX + 16 : event.clientX - 16 - tip.offsetWidth)}px`;
    tip.style.top = `${Math.max(0, Math.min(event.clientY + 12, innerHeight - tip.offsetHeight - 4))}px`;
  }

  plot.addEventListener("pointermove", follow);
  plot.addEventListener("pointerdown", follow);
  plot.addEventListener("pointerleave", () => light(undefined));
}

for (const more of all(".more")) {
  more.addEventListener("click", () => {
    more.dataset.rows = "Infinity";
    foldRows();
  });
}
foldRows();
all("#filters").forEach(addFilters);
document.querySelectorAll("table").forEach((table) => {
  if (table.closest(".points, .evals")) addSorting(table);
});
document.querySelectorAll("svg").forEach((svg) => {
  if (svg.matches(".plot")) addHover(svg);
});
