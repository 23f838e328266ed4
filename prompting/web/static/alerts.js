// Unacknowledged alerts and uncleared conditions. An alert that is acknowledged here stays listed, with an Undo button.
import { buildNormalButton } from "./alert-rating.js";
import { sendCommand } from "./commands.js";
import { buildButton, renderIfChanged } from "./dom.js";
import { addStatusListener } from "./status.js";
import { formatDayAndMinute } from "./times.js";

/** After a tap, every button is disabled for this long, so that a double tap sends one command. */
const DEBOUNCE_MS = 900;
const CONDITION_LABELS = { active: _("Not over"), unknown: _("Not known if it is over") };
const ACTIONS = {
  acknowledge: { command: "acknowledge", confirmation: _("Alert acknowledged.") },
  reopen: { command: "reopen", confirmation: _("The alert is open again.") },
  resolve: { command: "acknowledge", fields: { checked: true }, confirmation: _("Recorded that you have checked.") },
};
const acknowledgedHere = new Map();
let alerts = [];
let isDebouncing = false;

async function runAction(action, alert) {
  const { command, fields, confirmation } = ACTIONS[action];
  isDebouncing = true;
  if (action === "acknowledge") acknowledgedHere.set(alert.key, { ...alert, acknowledged: true, condition_state: null, is_resolvable: false });
  else acknowledgedHere.delete(alert.key);
  renderAlerts();
  const debounce = new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
  await Promise.all([sendCommand(command, { id: alert.id, ...fields }, confirmation), debounce]);
  isDebouncing = false;
  renderAlerts();
}

function buildAlertItem(alert) {
  const { key, text, since, urgent, over, acknowledged, condition_state, is_resolvable, delivery } = alert;
  const time = formatDayAndMinute(since);
  const state = condition_state ? [CONDITION_LABELS[condition_state], _("Since {time}", { time })] : [over && _("Over now"), time];
  const details = [urgent && _("Urgent"), ...state, delivery].filter(Boolean).join(" · ");
  const description = html("div", { id: `alert-${key}` }, text, html("small", {}, details));
  const buildActionButton = (label, action, isEnabled = true) =>
    buildButton(label, () => runAction(action, alert), {
      id: `${action}-${key}`,
      class: action,
      "aria-describedby": description.id,
      "aria-disabled": isDebouncing || !isEnabled,
    });
  const buttons = [
    buildActionButton(acknowledged ? _("Seen") : _("I have seen this"), "acknowledge", !acknowledged),
    acknowledged && acknowledgedHere.has(key) && buildActionButton(_("Undo"), "reopen"),
    is_resolvable && buildActionButton(_("I have checked: it is over"), "resolve"),
    acknowledged && buildNormalButton(alert.id, { id: `normal-${key}`, "aria-describedby": description.id, "aria-disabled": isDebouncing }),
  ];
  return html("li", { class: acknowledged && !condition_state ? "acknowledged" : "" }, description, html("div", { class: "row actions" }, buttons));
}

function renderAlerts() {
  const alertsByKey = new Map([...acknowledgedHere, ...alerts.map((alert) => [alert.key, alert])]);
  const sorted = [...alertsByKey.values()].sort((a, b) => b.urgent - a.urgent || b.since - a.since || a.key.localeCompare(b.key));
  byId("alerts-card").hidden = !sorted.length;
  byId("alerts-card").classList.toggle("urgent", alerts.some(({ urgent, over }) => urgent || !over));
  renderIfChanged("alerts", { isDebouncing, sorted }, () => sorted.map(buildAlertItem));
}

addStatusListener((status) => {
  alerts = status.alerts;
  renderAlerts();
});
