// An immediate message, and one-off or repeating reminders.
import { sendCommand } from "./commands.js";
import { addPlaceholder, buildButton, renderIfChanged, setText } from "./dom.js";
import { bindSpeechForm } from "./speech-form.js";
import { addStatusListener } from "./status.js";
import { formatIsoDate, formatLongDate } from "./times.js";

const form = byId("reminder");

const SECONDS_PER_HOUR = 3600;

function describeSchedule({ at, days, due, interval, until }) {
  if (until) return _("From {start} until {end}, {repeat}", { start: at, end: until, repeat: interval });
  if (interval) return _("{date}, at {time}, and then {repeat}", { date: formatLongDate(formatIsoDate(due)), time: at, repeat: interval });
  if (!days.length) return _("{date}, at {time}", { date: formatLongDate(formatIsoDate(due)), time: at });
  if (days.length === 7) return _("Every day, at {time}", { time: at });
  const names = days.map((day) => byId("weekly").querySelector(`[value="${day}"]`).parentNode.textContent.trim());
  return _("Every {weekdays}, at {time}", { weekdays: new Intl.ListFormat(pageLocale).format(names), time: at });
}

let isRemoving = false;
async function removeReminder({ id, text, at, days, due, every, until, unless }) {
  if (isRemoving) return; // a second tap would hit the next reminder, which has moved up
  isRemoving = true;
  const undo = () => sendCommand("add_reminder", { text, at, days, on: days.length ? null : formatIsoDate(due), every, until: until || null, unless }, _("The reminder is set again."));
  await sendCommand("remove_reminder", { id }, _("Reminder removed."), undo);
  setTimeout(() => (isRemoving = false), 900);
}

function buildReminderItem(reminder) {
  const description = html("div", { id: `text-${reminder.id}` }, `“${reminder.text}”`, html("small", {}, describeSchedule(reminder)));
  return html("li", {}, description, buildButton(_("Remove"), () => removeReminder(reminder), { "aria-describedby": description.id }));
}

function toggleScheduleFields() {
  for (const field of form.querySelectorAll("[data-repeat]")) {
    field.hidden = !field.dataset.repeat.split(" ").includes(form.elements.repeat.value);
    for (const input of field.querySelectorAll("input")) input.disabled = field.hidden;
  }
}

addStatusListener(({ reminders, time, mode, last_seen }) => {
  renderIfChanged("reminders", reminders, () => addPlaceholder(reminders.map(buildReminderItem), _("None is set.")));
  form.elements.on.min = formatIsoDate(time);
  byId("not-live").hidden = mode === "live";
  setText("last-seen", last_seen);
}, () => setText("last-seen", ""));

form.addEventListener("change", toggleScheduleFields);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const formData = new FormData(form);
  const until = formData.get("until");
  const hours = Number(formData.get("hour_count") ?? 24 * formData.get("day_count"));
  const fields = {
    text: formData.get("text"),
    at: formData.get("at"),
    on: formData.get("on"),
    days: until ? [...form.elements.days].map((input) => input.value) : formData.getAll("days"),
    every: hours * SECONDS_PER_HOUR || null,
    until,
    unless: formData.getAll("unless"),
  };
  if (!(await sendCommand("add_reminder", fields, _("Reminder set.")))) return;
  form.elements.text.value = "";
  for (const input of form.querySelectorAll("[name=unless]")) input.checked = false;
});
toggleScheduleFields();
bindSpeechForm(byId("message"), "send_message", () => ({ text: byId("prompt-text").value }), _("Message sent."), () => byId("message").reset());
