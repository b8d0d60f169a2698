// @ts-check
// Draws /v1/history. Names come from the program under test, so they only ever go into textContent.
"use strict";

/** @typedef {{seconds: number, executions: number, checked: number, rewound: number, accesses: number, rss_bytes: number,
 *   crashes: number, timeouts: number, out_of_memory: number, store: string, reset: string, heap_gib: number,
 *   pinned?: boolean, not_rewound?: string, reason?: string}} Point */
/** @typedef {{name: string, function: string, place: string, input: string, count: number}} Bug */
/** @typedef {{program: string, status: Point, per_second: number, points: Point[], switches: Point[], switch_count: number, bugs: Bug[]}} History */

const Plot = /** @type {any} */ (window).uPlot;
const POLL_MS = 1000, PATIENCE_MS = 2500, SHOWN_SWITCHES = 10, HEIGHT = 130;
const compact = new Intl.NumberFormat("en", {notation: "compact", maximumSignificantDigits: 3});
const exact = new Intl.NumberFormat("en", {maximumFractionDigits: 1});

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Leaves text that has not changed alone, so that it stays selected. @param {Element} element @param {string} text */
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {number} seconds */
function duration(seconds) {
  const [size, unit] = seconds < 300 ? [1, "s"] : seconds < 18000 ? [60, "min"] : [3600, "h"];
  return `${exact.format(seconds / size)} ${unit}`;
}

/** @type {number[]} */
let switchTimes = [];

/** @param {any} plot */
function markSwitches(plot) {
  const {ctx, bbox} = plot;
  ctx.save();
  ctx.fillStyle = "#d9730d";
  for (const seconds of switchTimes) ctx.fillRect(plot.valToPos(seconds, "x", true), bbox.top, devicePixelRatio, bbox.height);
  ctx.restore();
}

/** Its caption has the present value, or the one under the pointer. @param {string} id */
function chart(id) {
  let present = 0;
  const caption = (/** @type {any} */ plot) => {
    const at = plot.cursor.idx;
    say(byId(`${id}-value`), at == null ? `${exact.format(present)} now` : `${exact.format(plot.data[1][at])} after ${duration(plot.data[0][at])}`);
  };
  const axis = {stroke: () => getComputedStyle(document.body).color, font: "12px system-ui, sans-serif", grid: {stroke: "#8883", width: 1}, ticks: {show: false}};
  const plot = new Plot({
    width: byId(id).clientWidth, height: HEIGHT, legend: {show: false}, cursor: {y: false, drag: {x: false}}, padding: [10, 22, 0, 0],
    scales: {x: {time: false}, y: {range: (/** @type {any} */ _, /** @type {number} */ _low, /** @type {number} */ high) => [0, Math.max(1, high * 1.05)]}},
    series: [{}, {stroke: "#2a7de1", fill: "#2a7de122", width: 2, points: {show: false}, paths: Plot.paths.stepped({align: -1})}],
    axes: [
      {...axis, size: 26, space: 80, values: (/** @type {any} */ _, /** @type {number[]} */ ticks) => ticks.map(duration)},
      {...axis, size: 44, values: (/** @type {any} */ _, /** @type {number[]} */ ticks) => ticks.map(compact.format)},
    ],
    hooks: {draw: [markSwitches], setCursor: [caption]},
  }, [[], []], byId(id));
  new ResizeObserver(() => plot.setSize({width: byId(id).clientWidth, height: HEIGHT})).observe(byId(id));
  /** @param {Point[]} points @param {(point: Point, before: Point) => number} valueOf @param {number} now */
  return (points, valueOf, now) => {
    present = now;
    plot.setData([points.slice(1).map((p) => p.seconds), points.slice(1).map((p, i) => valueOf(p, points[i]))]);
    caption(plot);
  };
}
const plotSpeed = chart("speed"), plotAccesses = chart("accesses"), plotMemory = chart("rss");

/** @param {string} id @param {(string | number)[][]} rows */
function fill(id, rows) {
  const body = /** @type {HTMLTableSectionElement} */ (byId(id));
  rows.forEach((cells, i) => {
    const row = body.rows[i] ?? body.insertRow();
    cells.forEach((cell, k) => say(row.cells[k] ?? row.insertCell(), String(cell)));
  });
  while (body.rows.length > rows.length) body.deleteRow(-1);
}

/** @param {History} history */
function show({program, status, per_second, points, switches, switch_count, bugs}) {
  say(byId("program"), program);
  say(byId("summary"), !status.store ? "Waiting for the first input." :
    `${per_second ? "Running in" : "Idle, in"} ${status.store}${status.pinned ? " (pinned)" : ""} with ${status.reset}, and a ${status.heap_gib} GiB heap.` +
    (status.not_rewound ? ` Lately a worker was not rewound, because ${status.not_rewound}.` : ""));
  for (const key of /** @type {const} */ (["executions", "checked", "rewound", "crashes", "timeouts", "out_of_memory"])) say(byId(key), exact.format(status[key]));

  const shown = switches.slice(-SHOWN_SWITCHES);
  switchTimes = shown.map((p) => p.seconds);
  plotSpeed(points, (p, before) => (p.executions - before.executions) / (p.seconds - before.seconds), per_second);
  plotAccesses(points, (p) => p.accesses, status.accesses);
  plotMemory(points, (p) => p.rss_bytes / 2 ** 20, status.rss_bytes / 2 ** 20);

  byId("switched").hidden = !shown.length;
  say(byId("switches-title"), switch_count > shown.length ? `The last ${shown.length} of ${exact.format(switch_count)} switches` : "Switches");
  fill("switches", shown.map((p) => [duration(p.seconds), `${p.store} with ${p.reset}`, p.reason ?? ""]));

  const unlisted = status.crashes - bugs.reduce((sum, bug) => sum + bug.count, 0);
  byId("crashed").hidden = !status.crashes;
  fill("bugs", bugs.map((bug) => [bug.count, bug.name, bug.function, bug.place, bug.input]).concat(unlisted > 0 ? [[unlisted, "repeats, and others", "", "", ""]] : []));
}

/** Gives what is wrong, or nothing. */
async function load() {
  try {
    // An address that holds the token as its password may not be fetched relative to.
    const answer = await fetch(location.origin + "/v1/history", {signal: AbortSignal.timeout(PATIENCE_MS)});
    if (answer.status === 401) return "The server wants another token: load the page again, and give it as the password.";
    if (!answer.ok) return `The server refuses: ${(await answer.json()).error}.`;
    show(await answer.json());
    return "";
  } catch (error) {
    return /** @type {Error} */ (error).name === "TimeoutError" ? "The server does not answer: it may be stopped or overloaded." : "The server cannot be reached.";
  }
}

let heard = "";
async function refresh() {
  const trouble = await load();
  if (!trouble) heard = new Date().toLocaleTimeString();
  say(byId("trouble"), trouble && heard ? `${trouble} These are its figures of ${heard}.` : trouble);
  byId("trouble").hidden = !trouble;
  byId("summary").hidden = Boolean(trouble);
  setTimeout(refresh, POLL_MS);
}
refresh();
