// The text of attempt marks and help marks, and the command that changes them.
import { fetchJson } from "./api.js";
import { sendCommand, showRequestError } from "./commands.js";
import { clock, formatIsoDate } from "./times.js";

/** The result of `list_activity_options` in the Python views. */
export const ACTIVITIES = JSON.parse(byId("activities").textContent);
const ROUTINE_NAMES = new Map(JSON.parse(byId("routine-names")?.textContent ?? "[]"));
export const getActivity = (id) => ACTIVITIES.find((activity) => activity.id === id) ?? { id, name: ROUTINE_NAMES.get(id) ?? id, steps: [] };
const getStepName = (activityId, stepId) => getActivity(activityId).steps.find(({ id }) => id === stepId)?.name ?? stepId;

export const sortSteps = (steps) => steps.toSorted(([a], [b]) => a - b);

/** The client generates the id, so that a repeated command adds only one mark. */
export const generateMarkId = () => `added@${Date.now()}@${Math.random().toString(36).slice(2)}`;

export function describeMark(value) {
  if (value.kind === "help") return _("help was needed at {time}", { time: clock.second(value.time) });
  const values = { name: getActivity(value.activity).name, start: clock.second(value.start) };
  return value.end === null ? _("{name}, from {start} with no End", values) : _("{name}, from {start} to {end}", { ...values, end: clock.second(value.end) });
}

export const describeSteps = ({ activity, steps = [] }) =>
  steps.map(([time, stepId]) => `${clock.second(time)} ${getStepName(activity, stepId)}`).join(", ");

let queueTail = Promise.resolve();

/** Run `task` after all earlier ones, so that marks reach the daemon in the order in which they were made. */
export function enqueueTask(task) {
  queueTail = queueTail.then(task).catch((error) => {
    showRequestError(error);
    return false;
  });
  return queueTail;
}

/**
 * Return the `steps` and `end` that live marking has added to the running attempt `before` to give `current`.
 * Return null if `before` was not running, or has been changed in any other way.
 */
export function getLiveAdditions(before, current) {
  if (before?.end !== null || !current) return null;
  const stepCount = before.steps.length;
  const toKey = ({ activity, start, steps }) => JSON.stringify([activity, start, steps.slice(0, stepCount)]);
  return toKey(before) === toKey(current) ? { steps: current.steps.slice(stepCount), end: current.end } : null;
}

/** Send the correction with no merge. The daemon rejects it unless the mark still equals `before`. */
export function sendCorrection(id, before, after, confirmation) {
  return sendCommand("correct", { id, before, after }, confirmation, () => correctMark(id, after, before, _("Put back as it was.")));
}

function applyAdditions(attempt, { steps, end }) {
  const isNew = ([time]) => attempt.steps.every(([otherTime]) => otherTime !== time); // a repeated save finds its own steps
  return { ...attempt, steps: sortSteps([...attempt.steps, ...steps.filter(isNew)]), end: attempt.end ?? end };
}

async function fetchMarkValue(id, { start }) {
  const { marks } = await fetchJson(`day?date=${formatIsoDate(start)}`);
  return marks.find((mark) => mark.id === id)?.value;
}

/**
 * Change the mark `id` from `before` to `after`. A null `before` adds the mark, and a null `after` withdraws it.
 * Steps and an End that were marked live since `before` are retained.
 */
export function correctMark(id, before, after, confirmation) {
  return enqueueTask(async () => {
    const current = before?.end === null && (await fetchMarkValue(id, before));
    const additions = getLiveAdditions(before, current);
    if (!additions) return sendCorrection(id, before, after, confirmation);
    return sendCorrection(id, current, after && applyAdditions(after, additions), confirmation);
  });
}
