// Confirms or corrects, with one tap, when a routine happened. A label is an attempt mark with the routine's id.
import { buildButton, renderIfChanged } from "./dom.js";
import { correctMark, generateMarkId } from "./marks.js";
import { clock } from "./times.js";

/** A selected time picks the nearest bout within this many seconds. */
const MAX_BOUT_DISTANCE = 45 * 60;
/** A routine is offered for a bout up to this many seconds outside its window. */
const MAX_WINDOW_DISTANCE = 4 * 3600;
const STORAGE_KEY = "prompting-routine-labels";

const panel = byId("routine-labels");
const getDistance = ([start, end], time) => Math.max(start - time, time - end, 0);
const findLabel = (day, routineId) => day.marks.findLast(({ value }) => value.activity === routineId && value.end !== null);
const describeLabel = (name, [start, end]) =>
  _("{name}: confirmed from {start} to {end}.", { name: capitalizeFirst(name), start: clock.minute(start), end: clock.minute(end) });

function findNearestBout({ bouts, window }, time) {
  if (time === null || getDistance(window, time) > MAX_WINDOW_DISTANCE) return null;
  const [nearest] = bouts.toSorted((a, b) => getDistance(a, time) - getDistance(b, time));
  return nearest && getDistance(nearest, time) <= MAX_BOUT_DISTANCE ? nearest : null;
}

/** `label` is the routine's mark on this day, and `offer` the bout that a tap would confirm. */
function buildLabelItem({ id, name, label, offer }, index) {
  const [start, end] = offer?.map((time) => clock.minute(time)) ?? [];
  let status = _("{name}: nothing stands out. Choose its moment on the chart.", { name: capitalizeFirst(name) });
  if (label) status = describeLabel(name, [label.value.start, label.value.end]);
  else if (offer) status = _("{name}: was it from {start} to {end}?", { name: capitalizeFirst(name), start, end });
  const description = html("div", { id: `routine-label-${index}` }, status);
  if (!offer) return html("li", {}, description);
  const markId = label?.id ?? generateMarkId();
  const after = { kind: "attempt", activity: id, start: offer[0], end: offer[1], steps: [] };
  const saveLabel = () => correctMark(markId, label?.value ?? null, after, describeLabel(name, offer));
  const text = label ? _("No, it was from {start} to {end}", { start, end }) : _("Yes, it was then");
  return html("li", {}, description, buildButton(text, saveLabel, { id: `routine-confirm-${index}`, "aria-describedby": description.id }));
}

/** Return the timeline's spans for the suggestions that await confirmation, if the panel is open. */
export const buildSuggestionSpans = (day) =>
  day.routine_labels
    .filter(({ id, suggestion }) => panel.open && suggestion && !findLabel(day, id))
    .map(({ name, suggestion }) => [...suggestion, _("{name}?", { name })])
    .sort(([a], [b]) => a - b);

export function renderRoutineLabels(day, selectedTime) {
  panel.hidden = !day.routine_labels.length;
  const items = day.routine_labels.map((routine) => {
    const mark = findLabel(day, routine.id);
    const bout = findNearestBout(routine, selectedTime) ?? (mark ? null : routine.suggestion);
    const isLabelled = mark && bout && bout[0] === mark.value.start && bout[1] === mark.value.end;
    return { id: routine.id, name: routine.name, label: mark && { id: mark.id, value: mark.value }, offer: isLabelled ? null : bout };
  });
  renderIfChanged("routine-label-items", items, () => items.map(buildLabelItem));
}

/** Retain whether the panel is open from one day's page to the next, and call `onToggle` when that changes. */
export function initRoutineLabels(onToggle) {
  panel.open = location.hash === "#day" || sessionStorage.getItem(STORAGE_KEY) === "true";
  panel.addEventListener("toggle", () => {
    sessionStorage.setItem(STORAGE_KEY, panel.open);
    onToggle();
  });
}
