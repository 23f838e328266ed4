// The report's controls. The page is rendered from the URL fragment, which holds all view state:
// `log`, `at` (the selected time), `budget`, and `only` (a filter on the cases that the tables count).
const LEGEND = {
  need: ["diamond", "human", "caregiver's prompt that we met"],
  missed: ["diamond", "human hollow", "caregiver's prompt that we missed"],
  cue: ["dot", "human", "caregiver's repeat, or not scored"],
  met: ["circle", "", "ours, in time"],
  excused: ["circle", "hollow", "ours, too late"],
  unwanted: ["cross", "warn", "ours, unwanted"],
  unscored: ["square", "", "ours, not scored"],
  suppressed: ["pause", "quiet", "held back"],
  alert: ["triangle", "warn", "alert to the carer"],
};
const INITIAL_VIEWPORT_SECONDS = innerWidth < 600 ? 180 : 480;
const ATTEMPT_MARGIN_SECONDS = 20;

const queryAll = (selector) => [...document.querySelectorAll(selector)];
const LOG_NAMES = [...queryAll(".person")[0].options].map((option) => option.value);
const BUDGET_KEYS = [...new Set(queryAll("[data-setting]").map((element) => element.dataset.setting))];
const clock = createClock(document.body.dataset.zone);
const timeline = new Timeline(byId("timeline"), { clock, legend: LEGEND, onSelect: handleTimeSelection });
const casesByView = decodeData("cases");
let currentLog = null;
let currentViewIndex = null;
let currentCases = [];
let currentAttempts = [];

const parseFragment = () => new URLSearchParams(location.hash.slice(1));

/** Return the current fragment with `changes` applied. A null value removes its parameter. */
function buildFragment(changes) {
  const entries = Object.entries({ ...Object.fromEntries(parseFragment()), ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value != null))}`;
}

/** Apply `changes` to the fragment as a new history entry, and render the page. */
function navigate(changes) {
  history.pushState(null, "", buildFragment(changes));
  return renderPage();
}

/** Decode the base64 of gzipped JSON in the element with `elementId`. */
async function decodeData(elementId) {
  const bytes = Uint8Array.from(atob(byId(elementId).textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function loadLog(index) {
  const data = await decodeData(`log-${index}`);
  for (const system of data.systems) {
    for (const series of [system.score_samples, ...system.views.map((view) => view.silences)]) {
      series.times = decodeTimeDeltas(series.time_deltas);
    }
  }
  return { ...data, index, sensors: decodeSensorActivations(data.sensor_activations) };
}

/** Render the state in the fragment. A missing or invalid parameter takes its default. */
async function renderPage() {
  const requestedHash = location.hash;
  const parameters = parseFragment();
  const logIndex = Math.max(LOG_NAMES.indexOf(parameters.get("log")), 0);
  const [log, allCases] = await Promise.all([currentLog?.index === logIndex ? currentLog : loadLog(logIndex), casesByView]);
  if (requestedHash !== location.hash) return; // a later navigation has superseded this one
  const budget = BUDGET_KEYS.includes(parameters.get("budget")) ? parameters.get("budget") : document.body.dataset.replayed;
  const isNewLog = log !== currentLog;
  currentLog = log;
  currentViewIndex = BUDGET_KEYS.indexOf(budget);
  // The keys are the parameter names of the `only` filter. `what` is the case's type.
  currentCases = allCases[currentViewIndex].map(([log, time, system, what, activity, step]) => ({ log, time, system, what, activity, step }));

  for (const element of queryAll("[data-setting]")) element.hidden = element.dataset.setting !== budget;
  for (const button of queryAll("[data-budget]")) button.setAttribute("aria-pressed", button.dataset.budget === budget);
  for (const menu of queryAll(".person")) menu.value = LOG_NAMES[logIndex];
  renderDayChart();
  timeline.setData(log.start, log.end, buildLanes());
  const time = Number(parameters.get("at") || NaN);
  if (isNewLog) openLog(Number.isFinite(time) ? time : findInitialTime());
  else timeline.selectTime(Number.isFinite(time) ? time : timeline.selectedTime);
  byId("timeline").dataset.shown = logIndex;
}

function findInitialTime() {
  const findMark = (key) => timeline.marks.find((mark) => mark.key === key);
  return (findMark("met") ?? findMark("missed") ?? timeline.marks[0])?.time;
}

/** Return the annotated attempts as [start, end, name] or, if there are none, those that each system tracked. */
function listAttempts() {
  if (currentLog.annotated.activities.length) return currentLog.annotated.activities;
  const listTracked = (system) => system.tracked.activities.map(([start, end, name]) => [start, end, addSystemPrefix(currentLog, system, name)]);
  return currentLog.systems.flatMap(listTracked).sort(([a], [b]) => a - b);
}

/** Make the menu show an attempt that contains `time`, or none. The user's own choice wins among overlapping ones. */
function syncAttemptMenu(time) {
  const menu = byId("attempt");
  const containsTime = (index) => currentAttempts[index]?.[0] <= time && time <= currentAttempts[index][1];
  if (!containsTime(menu.selectedIndex - 1)) menu.selectedIndex = currentAttempts.findLastIndex((_, index) => containsTime(index)) + 1;
}

/** Fill the menu of attempts, and centre the timeline on `time`. With no `time`, show the whole log. */
function openLog(time) {
  currentAttempts = listAttempts();
  const options = currentAttempts.map(([start, , name]) => new Option(`${formatLogTime(start)} ${name}`));
  byId("attempt").replaceChildren(new Option("Go to…", ""), ...options);
  byId("attempt").disabled = !options.length;
  if (time === undefined) timeline.setViewport(currentLog.start, currentLog.end);
  else timeline.setViewport(time - INITIAL_VIEWPORT_SECONDS / 2, time + INITIAL_VIEWPORT_SECONDS / 2);
  timeline.selectTime(time ?? currentLog.start);
}

function renderDayChart() {
  const systems = currentLog.systems.filter(({ views }) => views[currentViewIndex].days);
  const buildSection = ({ name, title, views }) =>
    html("div", { class: "stack" }, systems.length > 1 && html("h3", {}, `${name}: ${title}`), buildDayChart(views[currentViewIndex].days, { onOpenDay: openDay }));
  byId("day-by-day").hidden = !systems.length;
  byId("days").replaceChildren(...systems.map(buildSection));
}

function openDay({ start, end }) {
  timeline.setViewport(Math.max(start, currentLog.start), Math.min(end, currentLog.end));
  timeline.selectTime(timeline.marks.find(({ time }) => start <= time && time < end)?.time ?? timeline.from);
  byId("one-person").scrollIntoView();
}

function buildLanes() {
  const annotationLanes = [
    { kind: "spans", label: "Annotated", spans: currentLog.annotated.activities, tone: "human" },
    { kind: "spans", label: "Annotated step", spans: currentLog.annotated.steps, tone: "human" },
  ].filter((lane) => lane.spans.length);
  const groups = [...currentLog.systems.map(buildSystemLanes), annotationLanes, currentLog.sensors.lanes];
  return groups.flatMap((lanes, groupIndex) =>
    lanes.map((lane, laneIndex) => ({ ...lane, divided: groupIndex > 0 && laneIndex === 0 })),
  );
}

function buildSystemLanes(system) {
  const { tracked, score_samples: samples } = system;
  const { threshold, prompts, suppressed, alerts, cues } = system.views[currentViewIndex];
  const buildMarks = (items, key) => items.map(({ time }) => ({ time, key }));
  const decisionMarks = [...prompts, ...buildMarks(suppressed, "suppressed"), ...buildMarks(alerts, "alert")];
  return [
    cues.length && { kind: "marks", label: "Caregiver", marks: cues },
    { kind: "marks", label: "Prompts", marks: decisionMarks },
    threshold !== null && { kind: "score", label: "Need score", times: samples.times, values: samples.scores, threshold },
    { kind: "spans", label: "Tracked", spans: tracked.activities },
    { kind: "spans", label: "Tracked step", spans: tracked.steps },
  ]
    .filter(Boolean)
    .map((lane) => ({ ...lane, label: addSystemPrefix(currentLog, system, lane.label) }));
}

function formatLogTime(time) {
  return currentLog.dated ? `${clock.day(time)} ${clock.second(time)}` : clock.second(time);
}

function handleTimeSelection(time) {
  const pairs = [["Moment", formatLogTime(time)], ...describeTime(currentLog, currentViewIndex, time)];
  byId("why").replaceChildren(...buildDefinitions(pairs));
  byId("why").scrollTop = 0;
  syncAttemptMenu(time);
  renderFilterStatus();
  const fragment = buildFragment({ log: LOG_NAMES[currentLog.index], at: time, budget: BUDGET_KEYS[currentViewIndex] });
  history.replaceState(null, "", fragment);
}

/** Return the cases that match every [name, value] of `filter`. One that both systems share is listed once. */
function filterCases(filter) {
  const matches = currentCases.filter((item) => [...filter].every(([name, value]) => item[name] === value));
  return matches.filter(({ log, time }, index) => log !== matches[index - 1]?.log || time !== matches[index - 1].time);
}

const getCaseFilter = () => new URLSearchParams(parseFragment().get("only") ?? "");
const getMissedCases = () => filterCases([["what", "missed"]]);

/** Return a positive number if a case follows the selected time, ordered by log and then by time. */
const compareWithSelection = ({ log, time }) => LOG_NAMES.indexOf(log) - currentLog.index || time - timeline.selectedTime;

/** Navigate to the next (`direction` 1) or previous (-1) of `cases`, wrapping around at the ends. */
function navigateToAdjacentCase(cases, direction) {
  const target =
    direction > 0
      ? (cases.find((item) => compareWithSelection(item) > 0) ?? cases[0])
      : (cases.findLast((item) => compareWithSelection(item) < 0) ?? cases.at(-1));
  if (target) navigate({ log: target.log, at: target.time });
}

function renderFilterStatus() {
  if (byId("next-miss")) byId("next-miss").disabled = !getMissedCases().length;
  const filter = getCaseFilter();
  byId("selection").hidden = !filter.size;
  if (!filter.size) return;
  const cases = filterCases(filter);
  const index = cases.findIndex((item) => compareWithSelection(item) === 0);
  const typeLabel = [currentLog.systems.length > 1 && filter.get("system"), filter.get("what") ?? "needs and unwanted prompts"]
    .filter(Boolean)
    .join(" ");
  const position = index < 0 ? `${cases.length || "none"} in all` : `${index + 1} of ${cases.length}`;
  byId("selected").textContent = `${[...getRowLabels(filter), typeLabel].join(", ")}: ${position}`;
}

/** Return the text of the label cells in the table row that `filter` selects, if there is one. */
function getRowLabels(filter) {
  const countLabels = (row) => Object.keys(row.dataset).length;
  const matchesFilter = (row) => ["log", "activity", "step"].every((name) => (row.dataset[name] ?? null) === filter.get(name));
  const row = queryAll("tbody tr").find((candidate) => countLabels(candidate) && matchesFilter(candidate));
  return row ? [...row.cells].slice(0, countLabels(row)).map((cell) => cell.textContent) : [];
}

/** Filter the cases by the row and column of `cell`, and navigate to the first match. */
async function applyCellFilter(cell) {
  const row = cell.parentNode;
  const headerCell = cell.closest("table").rows[0].cells[cell.cellIndex];
  const filter = new URLSearchParams({ ...row.dataset, ...headerCell.dataset });
  const target = filterCases(filter)[0] ?? { log: row.dataset.log ?? LOG_NAMES[currentLog.index] };
  await navigate({ log: target.log, at: target.time, only: filter });
  byId("one-person").scrollIntoView();
  byId("next").focus({ preventScroll: true });
}

async function openMoment({ log, at }) {
  await navigate({ log, at, only: null });
  byId("one-person").scrollIntoView();
  timeline.chart.focus({ preventScroll: true });
}

/** Show a hint above `container` if it overflows, since phones hide scroll bars. */
function updateOverflowHint(container) {
  const hint = container.previousElementSibling;
  const directions = [
    container.scrollWidth > container.clientWidth + 1 && "sideways",
    container.scrollHeight > container.clientHeight + 1 && "down",
  ].filter(Boolean);
  hint.hidden = !directions.length;
  hint.textContent = `Scroll ${directions.join(" and ")} in the table for more.`;
}

const overflowObserver = new ResizeObserver((entries) => entries.forEach(({ target }) => updateOverflowHint(target)));
for (const container of queryAll(".scroll")) overflowObserver.observe(container);

const BUTTON_HANDLERS = {
  "next-miss": () => navigateToAdjacentCase(getMissedCases(), 1),
  next: () => navigateToAdjacentCase(filterCases(getCaseFilter()), 1),
  previous: () => navigateToAdjacentCase(filterCases(getCaseFilter()), -1),
  clear: () => navigate({ only: null }),
};
document.addEventListener("click", ({ target }) => {
  if (!currentLog) return;
  if (target.dataset.budget) navigate({ budget: target.dataset.budget });
  else if (target.dataset.at) openMoment(target.dataset);
  else if (target.matches("td .link")) applyCellFilter(target.parentNode);
  else BUTTON_HANDLERS[target.id]?.();
});
for (const menu of queryAll(".person")) menu.addEventListener("change", () => navigate({ log: menu.value, at: null }));
byId("attempt").addEventListener("change", ({ target }) => {
  if (!target.selectedIndex) return;
  const [start, end] = currentAttempts[target.selectedIndex - 1];
  timeline.setViewport(start - ATTEMPT_MARGIN_SECONDS, end + ATTEMPT_MARGIN_SECONDS);
  timeline.selectTime(start);
});
addEventListener("popstate", renderPage);
renderPage();
