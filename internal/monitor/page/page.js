// @ts-check
// Draws /v1/history. Names come from the program under test, so they only ever go into textContent.
"use strict";

/** @typedef {{seconds: number, executions: number, checked: number, accesses: number, rss_bytes: number, exec_ns: number,
 *   crashes: number, timeouts: number, store: string, reset: string, heap_gib: number, reason?: string}} Point */
/** @typedef {{name: string, function: string, place: string, input: string, count: number}} Bug */

const LEFT = 60, RIGHT = 890, TOP = 14, BOTTOM = 110;
const compact = new Intl.NumberFormat("en", {notation: "compact", maximumSignificantDigits: 3});

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {Record<string, string | number>} attributes @param {string | Element} content */
function shape(tag, attributes, content = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(content);
  return element;
}

/** @param {string} id @param {Point[]} points @param {(point: Point, index: number) => number} valueOf */
function plot(id, points, valueOf) {
  const values = points.map(valueOf);
  const highest = Math.max(1, ...values), longest = Math.max(1, ...points.map((p) => p.seconds));
  const xs = points.map((p) => LEFT + (RIGHT - LEFT) * p.seconds / longest);
  const ys = values.map((value) => BOTTOM - (BOTTOM - TOP) * value / highest);
  const shapes = [
    shape("path", {class: "axis", d: `M${LEFT} ${TOP}H${RIGHT}M${LEFT} ${BOTTOM}H${RIGHT}`}),
    shape("text", {x: LEFT - 6, y: TOP + 4, "text-anchor": "end"}, compact.format(highest)),
    shape("text", {x: LEFT - 6, y: BOTTOM + 4, "text-anchor": "end"}, "0"),
    shape("text", {x: RIGHT, y: BOTTOM + 16, "text-anchor": "end"}, `${longest.toFixed(0)} s`),
    shape("polyline", {class: "curve", points: xs.map((x, i) => `${x},${ys[i]}`).join(" ")}),
  ];
  if (points.length) shapes.push(shape("circle", {class: "dot", cx: xs[xs.length - 1], cy: ys[ys.length - 1], r: 3}));
  let number = 0;
  points.forEach((point, i) => {
    if (!point.reason) return;
    shapes.push(shape("path", {class: "switch", d: `M${xs[i]} ${TOP}V${BOTTOM}`}, shape("title", {}, point.reason)));
    shapes.push(shape("text", {x: xs[i], y: TOP - 3, "text-anchor": "middle"}, String(++number)));
  });
  byId(id).replaceChildren(...shapes);
}

/** @param {string} id @param {(string | number)[][]} rows */
function fill(id, rows) {
  byId(id).replaceChildren(...rows.map((cells) => {
    const row = document.createElement("tr");
    for (const cell of cells) row.insertCell().textContent = String(cell);
    return row;
  }));
}

/** @param {{program: string, status: Point, points: Point[], bugs: Bug[]}} history */
function show({program, status, points, bugs}) {
  byId("program").textContent = program;
  byId("summary").textContent = !status.store ? "Waiting for the first sample." :
    `${status.executions.toLocaleString("en")} executions, ${status.checked.toLocaleString("en")} checked, ${status.crashes} crashes, ` +
    `${status.timeouts} timeouts. Now ${status.store} with ${status.reset}, in a ${status.heap_gib} GiB heap.`;
  plot("speed", points, (p, i) => {
    const earlier = points.slice(0, i).findLast((q) => p.seconds - q.seconds >= 0.2);
    return (p.executions - (earlier?.executions ?? 0)) / (p.seconds - (earlier?.seconds ?? 0));
  });
  plot("accesses", points, (p) => p.accesses);
  plot("rss", points, (p) => p.rss_bytes / 2 ** 20);
  fill("switches", points.filter((p) => p.reason).map((p, i) => [i + 1, `${p.seconds.toFixed(1)} s`, `${p.store} with ${p.reset}`, p.reason ?? ""]));
  byId("crashes").hidden = !bugs.length;
  fill("bugs", bugs.map((bug) => [bug.count, bug.name, bug.function, bug.place, bug.input]));
}

async function refresh() {
  try {
    // An address that holds the token as its password may not be fetched relative to.
    show(await (await fetch(location.origin + "/v1/history")).json());
  } catch {
    byId("summary").textContent = "The server does not answer. These are its last figures.";
  }
  setTimeout(refresh, 1000);
}
refresh();
