// Live marking of an activity and its steps. No button changes its meaning or position, so a
// second press repeats the same command, which the daemon records once. A press updates the
// controls at once, and its command is queued, so that latency drops no press.
import { fetchJson } from "./api.js";
import { sendCommand } from "./commands.js";
import { addClickHandler, buildButton, renderIfChanged, setText } from "./dom.js";
import { ACTIVITIES, enqueueTask, getActivity, sendCorrection } from "./marks.js";
import { addStatusListener } from "./status.js";
import { clock } from "./times.js";

/** The running attempt, as {activity, step, start}, or null: in the latest status, and after the pending commands. */
let confirmedAttempt = null;
let attempt = null;
let pendingCount = 0;
let dispatchedJson = "";
const getActivityId = () => byId("activity").value;

/** Show `expectedAttempt` at once, and queue `send`, which resolves to whether the daemon confirmed it. */
async function submitMark(expectedAttempt, send) {
  pendingCount++;
  showAttempt(expectedAttempt);
  if (await enqueueTask(send)) confirmedAttempt = expectedAttempt;
  if (--pendingCount === 0) showAttempt(confirmedAttempt);
}

function markActivity(starts) {
  const activity = getActivityId();
  submitMark(starts ? { activity } : null, () => sendCommand("mark_activity", { activity, starts }, starts ? _("Start marked.") : _("End marked.")));
}

function markStep(step) {
  const { activity } = attempt;
  submitMark({ ...attempt, step }, () => sendCommand("mark_step", { activity, step }, _("Step marked.")));
}

function cancelAttempt() {
  const { activity } = attempt;
  submitMark(null, async () => {
    const { marked_attempt: running } = await fetchJson("now"); // its id and steps may not have been polled yet
    return running?.value.activity === activity && sendCorrection(running.id, running.value, null, _("Cancelled. Nothing is said."));
  });
}

function buildStepButton({ id, name }, index) {
  return buildButton(`${index + 1}. ${name}`, () => markStep(id), { id: `step-${id}`, "aria-disabled": !attempt, "aria-pressed": attempt?.step === id });
}

function showAttempt(newAttempt) {
  attempt = newAttempt;
  if (attempt) byId("activity").value = attempt.activity;
  byId("activity").disabled = Boolean(attempt);
  byId("start").setAttribute("aria-disabled", Boolean(attempt) || !ACTIVITIES.length);
  for (const id of ["end", "cancel"]) byId(id).setAttribute("aria-disabled", !attempt);
  const progressText = attempt?.start ? _("Under way since {time}.", { time: clock.second(attempt.start) }) : _("Under way.");
  setText("marked", attempt ? progressText : _("Press Start as they begin, then each step."));
  const detail = { activity: getActivityId(), step: attempt?.step ?? null };
  renderIfChanged("steps", [detail, Boolean(attempt)], () => getActivity(detail.activity).steps.map(buildStepButton));
  // A repeated event would overwrite the step that was chosen for a manual prompt.
  if (dispatchedJson !== JSON.stringify(detail)) document.dispatchEvent(new CustomEvent("marking", { detail }));
  dispatchedJson = JSON.stringify(detail);
}

addStatusListener(({ inferred_activity, marked_attempt: running }) => {
  setText("inferred", inferred_activity ? _("The system guesses: {activity}.", { activity: inferred_activity }) : "");
  if (pendingCount) return;
  const isDefined = ACTIVITIES.some(({ id }) => id === running?.value.activity);
  confirmedAttempt = isDefined ? { activity: running.value.activity, step: running.step, start: running.value.start } : null;
  showAttempt(confirmedAttempt);
}, () => setText("inferred", ""));

function describeOutage(online, sensors) {
  if (!online) return _("No sensor can be heard. An attempt that is marked now is kept, but will not be trained on if events are lost.");
  const names = sensors.filter(({ fault }) => ["unavailable", "unheard", "unreadable"].includes(fault)).map(({ name }) => name);
  return names.length ? _("Cannot be heard: {names}. An attempt that needs one of these will not be trained on.", { names: names.join(", ") }) : "";
}

addStatusListener(({ online, is_paused, sensors }) => {
  const warning = describeOutage(online && !is_paused, sensors);
  setText("outage-warning", warning);
  byId("outage-warning").hidden = !warning;
});

byId("activity").addEventListener("change", () => showAttempt(attempt));
addClickHandler(byId("start"), () => markActivity(true));
addClickHandler(byId("end"), () => markActivity(false));
addClickHandler(byId("cancel"), cancelAttempt);
showAttempt(null);
