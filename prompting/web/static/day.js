// One day, today or past: its timeline, its prompts and alerts, and its marks.
import { resolveUrl } from "./api.js";
import { startPolling } from "./commands.js";
import { addClickHandler, addPlaceholder, buildButton, renderIfChanged, setText } from "./dom.js";
import { LEGEND, buildEntryItem, formatDetails, formatHeadline } from "./entries.js";
import { openMarkEditor, updateMarkEditor } from "./mark-editor.js";
import { ACTIVITIES, correctMark, describeMark, describeSteps, generateMarkId, getActivity } from "./marks.js";
import { buildSuggestionSpans, initRoutineLabels, renderRoutineLabels } from "./routine-labels.js";
import { clock, formatDayAndMinute } from "./times.js";

const { date } = byId("day").dataset;
const timeline = new Timeline(byId("timeline"), { clock, legend: LEGEND, onSelect: renderSelection });
const getSelectedTime = () => timeline.selectedTime;
let day = null;

/** Marked and inferred activities never share a lane. */
function buildLanes() {
  const attempts = day.marks.filter(({ value }) => value.kind === "attempt");
  const helpMarks = day.marks.filter(({ value }) => value.kind === "help").map(({ time }) => ({ time, key: "help" }));
  const attemptSpans = attempts.map(({ time, until, value }) => [time, until, getActivity(value.activity).name]);
  const spanLanes = [
    { label: _("Not heard"), spans: day.outages, tone: "warn" },
    { label: _("Heard late"), spans: day.late_activations, tone: "warn" },
    { label: _("Marked"), spans: attemptSpans, tone: "human", divided: true },
    { label: _("To confirm"), spans: buildSuggestionSpans(day) },
    { label: _("Marked step"), spans: attempts.flatMap(({ steps }) => steps), tone: "human" },
    { label: _("Guessed"), spans: day.inferred.activities, divided: true },
    { label: _("Guessed step"), spans: day.inferred.steps },
  ];
  return [
    ...day.sensors.lanes,
    ...spanLanes.filter((lane) => lane.spans.length).map((lane) => ({ kind: "spans", ...lane })),
    { kind: "marks", label: _("Prompts"), marks: [...day.entries, ...helpMarks], divided: true },
  ];
}

/** List sleep, outings, meals and doses. Prompts and alerts have a separate list. */
function buildSummaryItems({ rows: [row] }) {
  const marks = row.marks.filter(({ kind }) => kind !== "prompt" && kind !== "alert");
  return [html("li", {}, row.summary), ...marks.map(buildDayMarkItem)];
}

function buildMarkItem(mark, idPrefix) {
  const { id, value, in_progress, has_gap } = mark;
  const gapNote = has_gap && `⚠\u00a0${_("Sensors were not heard for some of it, so it is not trained on.")} `;
  const noEndNote = value.end === null && (in_progress ? `${_("Under way.")} ` : `⚠\u00a0${_("It counts as no attempt until it has an End.")} `);
  const description = html("div", { id: `${idPrefix}-${id}` }, capitalizeFirst(describeMark(value)), html("small", {}, noEndNote, gapNote, describeSteps(value)));
  const editMark = () => {
    if (idPrefix !== "selected") timeline.selectTime(mark.time);
    openMarkEditor(mark, getSelectedTime);
  };
  return html("li", {}, description, buildButton(_("Change"), editMark, { id: `${idPrefix}-change-${id}`, "aria-describedby": description.id }));
}

function describeCorrection(before, after) {
  const describeFully = (value) => (describeSteps(value) ? `${describeMark(value)} (${describeSteps(value)})` : describeMark(value));
  if (before && after) return _("Changed {before} into {after}", { before: describeFully(before), after: describeFully(after) });
  return before ? _("Withdrew {mark}", { mark: describeFully(before) }) : _("Added {mark}", { mark: describeFully(after) });
}

function buildCorrectionItem({ id, time, before, after }, index, corrections) {
  const isLatest = corrections.findIndex((other) => other.id === id) === index;
  const revertButton = isLatest && buildButton(_("Put back"), () => correctMark(id, after, before, _("Put back as it was.")));
  return html("li", {}, html("div", {}, describeCorrection(before, after), html("small", {}, formatDayAndMinute(time))), revertButton);
}

function renderSelection(time) {
  const coversTime = (from, to = from) => from - TIME_TOLERANCE <= time && time <= to + TIME_TOLERANCE;
  const entries = day.entries.filter((entry) => coversTime(entry.time));
  const hasPrompt = entries.some(({ key }) => ["said", "shadow", "by_hand", "message"].includes(key));
  const pairs = [
    [_("Moment"), clock.second(time)],
    [_("Last sensors"), day.sensors.describeLatest(time)],
    ...day.late_activations.filter(([from, to]) => coversTime(from, to)).map(([, , text]) => [_("Heard late"), text]),
    [_("Guessed"), describeActivityAt(day.inferred, time)],
    ...entries.map((entry) => [clock.second(entry.time), `${formatHeadline(entry)} ${formatDetails(entry)}`]),
    [_("Why it was silent"), !hasPrompt && day.silences.findLast(([from]) => from <= time)?.[1]],
  ];
  renderIfChanged("why", pairs, buildDefinitions);
  const marks = day.marks.filter((mark) => coversTime(mark.time, mark.until)).map(stripSpans);
  renderIfChanged("selected-marks", marks, () => marks.map((mark) => buildMarkItem(mark, "selected")));
  renderRoutineLabels(day, time);
  byId("selection").hidden = false;
  byId("hint").hidden = true;
}

/** Drop the fields that change on every poll while an attempt is in progress, and would force a re-render. */
const stripSpans = ({ id, value, time, in_progress, has_gap }) => ({ id, value, time, in_progress, has_gap });

function renderDay(response) {
  day = { ...response, sensors: decodeSensorActivations(response.activations) };
  updateMarkEditor(day.marks);
  timeline.setData(day.start, day.end, buildLanes());
  if (getSelectedTime() !== null) renderSelection(getSelectedTime());
  else renderRoutineLabels(day, null);
  renderIfChanged("day-summary", day.chart, buildSummaryItems);
  const entries = day.entries.map((entry) => ({ ...entry, canReopen: entry.acknowledged && !date }));
  renderIfChanged("entries", entries, () => addPlaceholder(entries.toReversed().map((entry) => buildEntryItem(entry, "entry")), _("None.")));
  setText("omitted-count", day.omitted_count ? ngettext("{count} earlier one is not listed.", "{count} earlier ones are not listed.", day.omitted_count) : "");
  const marks = day.marks.map(stripSpans);
  renderIfChanged("marks", marks, () => addPlaceholder(marks.toReversed().map((mark) => buildMarkItem(mark, "mark")), _("None.")));
  renderIfChanged("corrections", day.corrections, (corrections) => corrections.toReversed().map(buildCorrectionItem));
  byId("history").hidden = !day.corrections.length;
  for (const direction of ["previous", "next"]) {
    byId(direction).hidden = !day[direction];
    if (day[direction]) byId(direction).href = resolveUrl(`days/${day[direction]}`);
  }
}

let lastHelpMark = {};
addClickHandler(byId("help-then"), () => {
  if (lastHelpMark.time !== getSelectedTime()) lastHelpMark = { time: getSelectedTime(), id: generateMarkId() };
  const { id, time } = lastHelpMark;
  correctMark(id, null, { kind: "help", time }, _("Marked: help was needed at {time}.", { time: clock.second(time) }));
});
byId("annotate").hidden = !ACTIVITIES.length;
addClickHandler(byId("annotate"), () =>
  openMarkEditor({ value: { kind: "attempt", activity: "", start: getSelectedTime(), end: null, steps: [] } }, getSelectedTime),
);
initRoutineLabels(() => day && renderDay(day));
startPolling(date ? `day?date=${date}` : "day", date ? 30 : 5, renderDay);
