// The form below the timeline that adds, changes or withdraws an attempt mark or a help mark.
import { showNotice } from "./commands.js";
import { buildButton } from "./dom.js";
import { ACTIVITIES, correctMark, generateMarkId, getActivity, getLiveAdditions, sortSteps } from "./marks.js";
import { formatInputTime, parseInputTime } from "./times.js";

const form = byId("editor");
/** The shortest gap between two attempts, in seconds, since they may not share an instant. */
const MIN_GAP = 0.001;
let dayMarks = [];
let syncOpenForm = null;

/** Pass the day's latest `marks`, so that an open form shows the steps that are marked meanwhile. */
export function updateMarkEditor(marks) {
  dayMarks = marks;
  if (!form.hidden) syncOpenForm();
}

const listOtherAttempts = (id) => dayMarks.filter((mark) => mark.id !== id && mark.value.kind === "attempt").map(({ value }) => value);

/** An input has whole seconds, whereas a mark has a fraction. Raise `time` to any of `lowerBounds` in the same second. */
const raiseWithinSecond = (time, lowerBounds) => Math.max(time, ...lowerBounds.filter((bound) => Math.floor(bound) === Math.floor(time)));

/** Build a time input. Unless it is edited, `readTime` returns `initialTime` exactly, including its fraction. */
function buildTimeField(label, initialTime, referenceTime, getSelectedTime) {
  const input = html("input", { type: "datetime-local", step: 1, "aria-label": label });
  let exactTime, formattedTime;
  const setTime = (time) => {
    input.value = time === null ? "" : formatInputTime(time);
    [exactTime, formattedTime] = [time, input.value];
  };
  setTime(initialTime);
  const copySelectedTime = () => (getSelectedTime() === null ? showNotice(_("First choose a moment on the timeline.")) : setTime(getSelectedTime()));
  const copyButton = buildButton(_("Use the chosen moment"), copySelectedTime, { "aria-label": _("{label}: use the chosen moment", { label }) });
  const readTime = () => {
    const time = input.value === formattedTime ? exactTime : parseInputTime(input.value, exactTime ?? referenceTime);
    if (time === null && (input.value || input.validity.badInput)) throw new RangeError(_("{label} is not a time in this home.", { label }));
    return time;
  };
  return { element: html("div", { class: "row time" }, input, copyButton), readTime, setTime, isEmpty: () => !input.value && !input.validity.badInput };
}

const addLabel = (label, ...controls) => html("div", { class: "field" }, label, ...controls);

function readRequiredTime(field, errorMessage) {
  const time = field.readTime();
  if (time === null) throw new RangeError(errorMessage);
  return time;
}

/** Fill `select` with `options` and select `value`, which is added if it is not among them. */
function setOptions(select, options, value) {
  const allOptions = options.some(({ id }) => id === value) ? options : [{ id: value, name: value || _("Choose…") }, ...options];
  select.replaceChildren(...allOptions.map(({ id, name }) => new Option(name, id)));
  select.value = value;
  return select;
}

function buildHelpFields(value, getSelectedTime) {
  const timeField = buildTimeField(_("Time"), value.time, value.time, getSelectedTime);
  return {
    elements: [addLabel(_("Help was needed at"), timeField.element)],
    readValue: () => ({ kind: "help", time: raiseWithinSecond(readRequiredTime(timeField, _("Give a time for it.")), listOtherAttempts().map(({ start }) => start)) }),
  };
}

function buildAttemptFields(id, value, getSelectedTime) {
  const activitySelect = setOptions(html("select", { "aria-label": _("Activity marked"), required: "" }), ACTIVITIES, value.activity);
  const startField = buildTimeField(_("Start time"), value.start, value.start, getSelectedTime);
  const endField = buildTimeField(_("End time"), value.end, value.start, getSelectedTime);
  const stepList = html("div", { class: "stack" });
  const stepRows = new Set();

  function addStepRow(time, stepId) {
    const select = setOptions(html("select", { "aria-label": _("Step"), required: "" }), getActivity(activitySelect.value).steps, stepId);
    const row = { select, timeField: buildTimeField(_("Step time"), time, value.start, getSelectedTime) };
    const removeRow = () => {
      stepRows.delete(row);
      element.remove();
      addStepButton.focus();
    };
    const removeButton = buildButton(_("Remove"), removeRow, { "aria-label": _("Remove this step") });
    const element = html("div", { class: "field step" }, html("div", { class: "row time" }, select, removeButton), row.timeField.element);
    stepRows.add(row);
    stepList.append(element);
    return select;
  }
  const addStepButton = buildButton(_("Add a step"), () => addStepRow(getSelectedTime() ?? value.start, "").focus());
  for (const [time, stepId] of value.steps) addStepRow(time, stepId);
  // Changing the activity retains the step times, and clears the step ids that the new activity lacks.
  activitySelect.addEventListener("change", () => {
    const options = getActivity(activitySelect.value).steps;
    for (const { select } of stepRows) setOptions(select, options, options.some(({ id }) => id === select.value) ? select.value : "");
  });

  function readValue() {
    const otherEnds = listOtherAttempts(id).map(({ start, end, steps }) => (end ?? steps.at(-1)?.[0] ?? start) + MIN_GAP);
    const start = raiseWithinSecond(readRequiredTime(startField, _("Give a time for the start.")), otherEnds);
    const steps = sortSteps([...stepRows].map(({ select, timeField }) => [raiseWithinSecond(readRequiredTime(timeField, _("Give a time for each step.")), [start]), select.value]));
    const end = id ? endField.readTime() : readRequiredTime(endField, _("Give a time for the end."));
    const endBounds = [start + MIN_GAP, ...steps.map(([time]) => time)];
    return { kind: "attempt", activity: activitySelect.value, start, end: end === null ? null : raiseWithinSecond(end, endBounds), steps };
  }

  function showAdditions({ steps, end }) {
    for (const [time, stepId] of steps) addStepRow(time, stepId);
    if (end !== null && endField.isEmpty()) endField.setTime(end);
  }

  return {
    elements: [
      addLabel(_("Activity"), activitySelect),
      addLabel(_("Start"), startField.element),
      addLabel(_("Steps, each as it began"), stepList, html("div", {}, addStepButton)),
      addLabel(_("End"), endField.element),
    ],
    readValue,
    showAdditions,
  };
}

/** Open the form on the mark `id`, or on a new mark if `id` is undefined. */
export function openMarkEditor({ id, value }, getSelectedTime) {
  let before = id ? value : null;
  const opener = document.activeElement;
  const markId = id ?? generateMarkId();
  const fields = value.kind === "help" ? buildHelpFields(value, getSelectedTime) : buildAttemptFields(id, value, getSelectedTime);
  syncOpenForm = () => {
    const current = dayMarks.find((mark) => mark.id === id)?.value;
    const additions = getLiveAdditions(before, current);
    if (!additions) return;
    fields.showAdditions(additions);
    before = current;
  };
  const closeEditor = () => {
    form.hidden = true;
    (byId(opener.id) ?? byId("timeline").querySelector(".chart")).focus({ preventScroll: true });
  };
  const saveMark = async (after, confirmation) => {
    if (await correctMark(markId, before, after, confirmation)) closeEditor();
  };
  const title = html("h3", { tabindex: -1 }, id ? _("Change this mark") : _("Mark a past attempt"));
  const withdrawButton = id && buildButton(_("Withdraw"), () => saveMark(null, _("The mark is withdrawn.")));
  const buttons = html("div", { class: "row" }, html("button", { class: "primary" }, _("Save")), buildButton(_("Leave as it is"), closeEditor), withdrawButton);
  form.replaceChildren(title, ...fields.elements, buttons);
  form.onsubmit = (event) => {
    event.preventDefault();
    try {
      saveMark(fields.readValue(), _("The mark is saved."));
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      showNotice(error.message, { seconds: 15 });
    }
  };
  form.hidden = false;
  title.focus();
}
