// What is on display. The address is its only state, so a reload, Back and a copied link all keep it.

const FACETS = /** @type {const} */ ([
  ["gpu", "GPU"],
  ["framework", "Framework"],
  ["precision", "Precision"],
]);

/** @type {() => URLSearchParams} */
const address = () => new URLSearchParams(location.hash.slice(1));

/** The setting that is being typed: its keystrokes share one step of the browser's history. */
let typing = "";
addEventListener("popstate", () => (typing = ""));

/**
 * Gives a setting these values, or none to take its default, and has the page drawn again.
 * @param {string} name
 * @param {string[]} values
 */
function choose(name, values, isTyped = false) {
  const settings = address();
  settings.delete(name);
  for (const value of values) settings.append(name, value);
  if (name === "load") for (const stale of ["point", "config"]) settings.delete(stale);
  // Other rows, or another order, start on their first page.
  const isPage = (/** @type {string} */ key) => key.startsWith("page-");
  if (name !== "point" && !isPage(name)) for (const page of [...settings.keys()].filter(isPage)) settings.delete(page);
  history[isTyped && typing === name ? "replaceState" : "pushState"](null, "", `#${settings}`);
  typing = isTyped ? name : "";
  dispatchEvent(new Event("view"));
}

/** @type {(name: string, value: string) => void} Adds a value to a setting, or takes it away. */
function toggle(name, value) {
  const values = address().getAll(name);
  choose(name, values.includes(value) ? values.filter((other) => other !== value) : [...values, value]);
}

/** @typedef {{metric: Metric, value: number}} Limit */

/** @type {Record<Metric["scale"], Record<string, number>>} The parts of a record's unit in each unit. */
const UNITS = { seconds: { ms: 1000, s: 1, "": 1 }, share: { "%": 100, "": 1 }, plain: { "": 1 } };

/** @type {(text: string) => Limit | string} A limit as `--slo` takes it, or what is wrong with it. */
function parseLimit(text) {
  const [, field, number, unit] = text.toLowerCase().match(/^([^=]+)=(.*?)(ms|s|%|)$/) ?? [];
  if (!field) return `“${text}” is not a limit: write METRIC=LIMIT, as in p99_ttft=2s.`;
  const metric = metricsByName.get(field.replaceAll("-", "_").replace(/^p50_/, "median_"));
  if (!metric) return `These results have no “${field}”. They have ${[...metricsByName.keys()].join(", ")}.`;
  const value = Number(number) / UNITS[metric.scale][unit];
  // Other tools take times in milliseconds, and every point would meet so many seconds.
  const isTooLong = (/_(tpot|itl)$/.test(metric.name) && value >= 1) || (/_ttft$/.test(metric.name) && value >= 100);
  if (isTooLong && !unit) return `The limit on ${metric.name} needs a unit: write ${number}ms, or ${number}s for seconds.`;
  const isPossible = value > 0 && isFinite(value) && (metric.scale !== "share" || value <= 1);
  return isPossible ? { metric, value } : `“${number}${unit}” is not a limit on ${metric.name}.`;
}

/** @typedef {ReturnType<typeof readView>} View */

function readView() {
  const settings = address();
  const section = results.sections.find((it) => it.title === settings.get("load")) ?? results.sections[0];
  const typed = {
    slo: settings.get("slo") ?? results.slo,
    rps: settings.get("rps") ?? String(results.rps ?? ""),
    search: settings.get("search") ?? "",
  };
  const parsed = (typed.slo.replace(/\s*=\s*/g, "=").replace(/\s+(?=(ms|s|%)([\s,]|$))/gi, "").match(/[^\s,]+/g) ?? []).map(parseLimit);
  const mistakes = parsed.filter((it) => typeof it === "string");
  const rate = Number(typed.rps) > 0 && isFinite(Number(typed.rps)) ? Number(typed.rps) : null;
  if (typed.rps.trim() && !rate) mistakes.push(`“${typed.rps}” is not a number of requests a second above zero.`);

  const words = typed.search.toLowerCase().split(/\s+/);
  const facets = FACETS.map(([facet]) => ({ facet, chosen: settings.getAll(facet) }));
  /** @type {(labels: Partial<Record<"gpu" | "framework" | "precision", string>>, text: string) => boolean} */
  const passes = (labels, text) =>
    facets.every(({ facet, chosen }) => !chosen.length || chosen.includes(labels[facet] ?? "")) &&
    words.every((word) => text.toLowerCase().includes(word));
  const offered = section.series.filter((it) => passes(it, `${it.name} ${it.image}`));
  const picked = settings.getAll("config");
  const series = offered.filter((it) => !picked.length || picked.includes(it.name));
  return {
    settings, section, typed, mistakes, rate, passes, picked, offered, series,
    limits: parsed.filter((it) => typeof it !== "string"),
    points: series.flatMap((it) => it.points),
  };
}
