// The chart with a row per day, from `build_day_chart` in day_chart.py. Load timeline.js first.
"use strict";

const PRESENCE_LABELS = {
  asleep: pgettext("presence", "Asleep"),
  up: pgettext("presence", "Up"),
  out: pgettext("presence", "Out"),
  watched: pgettext("presence", "Watched"),
  unknown: _("Not known where they were"),
  unheard: _("Sensors not heard"),
};
/** The label, SVG path and y coordinate of each kind of mark. Prompts and alerts are above the bar and doses below it, to limit overlap. */
const DAY_MARK_STYLES = {
  meal: { label: _("Meal"), path: "M0-4.5A4.5 4.5 0 1 1 0 4.5A4.5 4.5 0 1 1 0-4.5Z", y: 23 },
  done: { label: _("Other routine"), path: "M-4 0L-1 4L4-4", y: 23 },
  missed: { label: _("Not seen"), path: "M-4-4L4 4M4-4L-4 4", y: 23 },
  visit: { label: _("Visit"), path: "M0-6L5-1V5H-5V-1Z", y: 23 },
  "missed-visit": { label: _("Nobody came"), path: "M0-6L5-1V5H-5V-1Z", y: 23 },
  dose: { label: _("Medicine box opened"), path: "M-1.5-5H1.5V-1.5H5V1.5H1.5V5H-1.5V1.5H-5V-1.5H-1.5Z", y: 36 },
  "missed-dose": { label: _("Medicine box not opened"), path: "M-5-1.5H5V1.5H-5Z", y: 36 },
  "unknown-dose": { label: _("Not known if the box was opened"), path: "M-3.5-3.5H3.5V3.5H-3.5Z", y: 36 },
  prompt: { label: _("Prompt"), path: "M0-5L5 0L0 5L-5 0Z", y: 9 },
  alert: { label: _("Alert"), path: "M0-6L6 5H-6Z", y: 9 },
};
const AXIS_HOURS = [0, 3, 6, 9, 12, 15, 18, 21, 24];
/** The axis is repeated at this interval, so that it is visible on a phone and on each printed sheet. */
const ROWS_PER_AXIS = 14;
let dayChartCount = 0;

/** Build the chart, newest day first. With `onOpenDay`, each row has a button that calls it with that row. */
function buildDayChart({ rows }, { onOpenDay } = {}) {
  const patternId = `day-hatch-${++dayChartCount}`;
  const height = rows.some((row) => row.marks.some(({ kind }) => kind.endsWith("dose"))) ? 44 : 34;
  const toPercent = (hours) => `${(hours / 24) * 100}%`;
  const drawSpan = (state, from, to, y) => {
    const x = toPercent(from);
    if (state !== "asleep" && state !== "out") return svg("line", { class: state, x1: x, x2: toPercent(to), y1: y + 6, y2: y + 6 });
    const fill = state === "out" ? { fill: `url(#${patternId})` } : {};
    return svg("rect", { class: state, x, y, width: toPercent(to - from), height: 12, ...fill });
  };
  const drawMark = (kind, hour, y = DAY_MARK_STYLES[kind].y) =>
    svg("svg", { x: toPercent(hour), y }, svg("path", { class: `day-mark ${kind}`, d: DAY_MARK_STYLES[kind].path }));

  const buildRow = (row) => {
    const grid = AXIS_HOURS.map((hour) => svg("line", { class: "grid", x1: toPercent(hour), x2: toPercent(hour), y1: 0, y2: height }));
    // Alerts are drawn last, so that a prompt of the same minute does not cover them.
    const drawnMarks = row.marks.filter(({ kind }) => kind in DAY_MARK_STYLES).sort((a, b) => (a.kind === "alert") - (b.kind === "alert"));
    const bar = svg(
      "svg",
      { class: "day-bar", height, role: "img", "aria-label": row.summary },
      grid,
      row.spans.map(([from, to, state]) => drawSpan(state, from, to, 17)),
      drawnMarks.map(({ kind, hour }) => drawMark(kind, hour)),
    );
    const openButton = onOpenDay && html("button", { type: "button", onclick: () => onOpenDay(row) }, _("Open this day"));
    return html(
      "details",
      { class: row.weekend ? "day weekend" : "day" },
      html("summary", {}, html("span", {}, row.label), bar),
      html("div", { class: "day-words" }, html("p", {}, row.summary), html("ul", {}, row.marks.map(buildDayMarkItem)), openButton),
    );
  };

  const buildAxis = () => {
    const drawLabel = (hour) => svg("text", { x: toPercent(hour), y: 12, class: hour % 6 ? "minor" : "" }, String(hour).padStart(2, "0"));
    return html("div", { class: "day-axis", "aria-hidden": "true" }, html("span"), svg("svg", { height: 16 }, AXIS_HOURS.map(drawLabel)));
  };
  const usedKeys = new Set(rows.flatMap((row) => [...row.spans.map(([, , state]) => state), ...row.marks.map(({ kind }) => kind)]));
  const filterUsed = (table) => Object.entries(table).filter(([key]) => usedKeys.has(key));
  const buildLegendItem = (icon, label) => html("li", {}, svg("svg", { width: 22, height: 14, "aria-hidden": "true" }, icon), label);
  const legendItems = [
    ...filterUsed(PRESENCE_LABELS).map(([state, label]) => buildLegendItem(drawSpan(state, 0, 24, 1), label)),
    ...filterUsed(DAY_MARK_STYLES).map(([kind, { label }]) => buildLegendItem(drawMark(kind, 12, 7), label)),
  ];
  const pattern = svg(
    "pattern",
    { id: patternId, width: 4, height: 4, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("rect", { class: "hatch", width: 1.5, height: 4 }),
  );
  return html(
    "div",
    { class: "days" },
    svg("svg", { class: "day-patterns", "aria-hidden": "true" }, pattern),
    html("ul", { class: "legend" }, legendItems),
    rows.toReversed().flatMap((row, index) => (index % ROWS_PER_AXIS ? [buildRow(row)] : [buildAxis(), buildRow(row)])),
    html("p", { class: "soft day-hint" }, rows.length ? _("Choose a day to read it in words.") : _("No days have been recorded yet.")),
  );
}
