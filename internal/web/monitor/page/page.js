// @ts-check
// Draws a running bundle.
import {byId, chart, duration, exact, fill, follow, say} from "./live.js";

/** @typedef {{seconds: number, executions: number, checked: number, rewound: number, accesses: number, rss_bytes: number,
 *   crashes: number, timeouts: number, out_of_memory: number, store: string, reset: string, heap_gib: number,
 *   pinned?: boolean, not_rewound?: string, reason?: string}} Point */
/** @typedef {{name: string, function: string, place: string, callers: string[], input: string, count: number}} Bug */
/** @typedef {{program: string, status: Point, per_second: number, points: Point[], switches: Point[], switch_count: number, bugs: Bug[]}} History */

const SHOWN_SWITCHES = 10;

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

const [plotSpeed, plotAccesses, plotMemory] = ["speed", "accesses", "rss"].map((id) => chart(id, markSwitches));

/** @param {History} history */
function show({program, status, per_second, points, switches, switch_count, bugs}) {
  say(byId("program"), program);
  say(byId("summary"), !status.store ? "Waiting for the first input." :
    `${per_second ? "Running in" : "Idle, in"} ${status.store}${status.pinned ? " (pinned)" : ""} with ${status.reset}, and a ${status.heap_gib} GiB heap.` +
    (status.not_rewound ? ` Lately a child was not rewound, because ${status.not_rewound}.` : ""));
  for (const key of /** @type {const} */ (["executions", "checked", "rewound", "crashes", "timeouts", "out_of_memory"])) say(byId(key), exact.format(status[key]));

  const shown = switches.slice(-SHOWN_SWITCHES);
  switchTimes = shown.map((p) => p.seconds);
  const later = points.slice(1), times = later.map((p) => p.seconds);
  plotSpeed(times, later.map((p, i) => (p.executions - points[i].executions) / (p.seconds - points[i].seconds)), per_second);
  plotAccesses(times, later.map((p) => p.accesses), status.accesses);
  plotMemory(times, later.map((p) => p.rss_bytes / 2 ** 20), status.rss_bytes / 2 ** 20);

  byId("switched").hidden = !shown.length;
  say(byId("switches-title"), switch_count > shown.length ? `The last ${shown.length} of ${exact.format(switch_count)} switches` : "Switches");
  fill("switches", shown.map((p) => [duration(p.seconds), `${p.store} with ${p.reset}`, p.reason ?? ""]));

  const unlisted = status.crashes - bugs.reduce((sum, bug) => sum + bug.count, 0);
  byId("crashed").hidden = !status.crashes;
  fill("bugs", bugs.map((bug) => [bug.count, bug.name, bug.function, bug.place, bug.callers.length ? `from ${bug.callers.join(" < ")}` : "", bug.input]).concat(unlisted > 0 ? [[unlisted, "repeats, and others", "", "", "", ""]] : []));
}

follow(show);
