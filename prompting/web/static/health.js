// Sensor health, and the delivery status of each contact.
import { sendCommand, showNotice } from "./commands.js";
import { addPlaceholder, buildButton, renderIfChanged, setText } from "./dom.js";
import { addStatusListener } from "./status.js";
import { formatDayAndMinute } from "./times.js";

const FAULT_LABELS = {
  unavailable: _("out of reach"),
  unheard: _("its hub is not heard"),
  unreadable: _("its messages make no sense"),
  silent: _("silent for too long"),
  stuck: _("stuck on"),
  chattering: _("switching too fast"),
};
const isFaulty = (sensor) => Boolean(sensor.fault || sensor.battery_low);

function summarizeSensors(sensors, online) {
  if (!online) return `⚠ ${_("none can be heard")}`;
  const faultyCount = sensors.filter(isFaulty).length;
  const noDataCount = sensors.filter((sensor) => !sensor.fault && !sensor.last_received_at).length;
  const faultText = faultyCount ? `⚠ ${_("{count} of {total} with a fault", { count: faultyCount, total: sensors.length })}` : _("no faults");
  return noDataCount ? `${faultText}, ${ngettext("{count} not heard from yet", "{count} not heard from yet", noDataCount)}` : faultText;
}

function formatSensorState({ fault, active, battery_low }, online) {
  if (fault) return `⚠\u00a0${FAULT_LABELS[fault] ?? fault}`;
  const reading = !online || active === null ? _("not known") : active ? pgettext("sensor state", "on") : pgettext("sensor state", "off");
  return battery_low ? `${reading}, ⚠\u00a0${_("low battery")}` : reading;
}

let isTestPending = false;
async function sendTestMessage(name) {
  if (isTestPending) return;
  isTestPending = true;
  showNotice(_("Sending…"), { seconds: 15 });
  await sendCommand("test_contact", { name }, _("A test was sent to {name}. Check that it arrived.", { name }));
  setTimeout(() => (isTestPending = false), 1000);
}

function buildContactItem({ name, service, last_delivered_at, error }) {
  const deliveryText = last_delivered_at ? _("Last message delivered {time}.", { time: formatDayAndMinute(last_delivered_at) }) : _("Nothing has been delivered yet.");
  const errorLine = error && html("small", { class: "fault" }, `⚠\u00a0${error}`);
  const description = html("div", { id: `contact-${name}` }, `${name} (${service})`, html("small", {}, deliveryText), errorLine);
  return html("li", {}, description, buildButton(_("Send a test"), () => sendTestMessage(name), { id: `test-${name}`, "aria-describedby": description.id }));
}

function buildHeartbeatItem({ last_sent_at, error }) {
  const text = error || (last_sent_at ? _("Last sent {time}.", { time: formatDayAndMinute(last_sent_at) }) : _("Not sent yet."));
  return html("li", {}, html("div", {}, _("Sign of life, so that a power cut is noticed"), html("small", { class: error ? "fault" : "" }, text)));
}

function renderSensors(sensors, online) {
  const rows = sensors.toSorted((a, b) => isFaulty(b) - isFaulty(a)).map((sensor) => ({
    className: isFaulty(sensor) ? "fault" : "",
    cells: [
      sensor.room ? `${sensor.name} (${sensor.room})` : sensor.name,
      formatSensorState(sensor, online),
      sensor.last_received_at ? formatDayAndMinute(sensor.last_received_at) : _("not yet"),
    ],
  }));
  renderIfChanged("sensors", rows, () => rows.map(({ className, cells }) => html("tr", { class: className }, cells.map((cell) => html("td", {}, cell)))));
}

function renderHealth({ sensors, online, is_paused, contacts }) {
  setText("health-summary", is_paused ? _("not known") : summarizeSensors(sensors, online));
  renderSensors(sensors, online && !is_paused);
  byId("contacts-card").hidden = !contacts;
  if (!contacts) return;
  renderIfChanged("contacts", contacts, () => [
    ...addPlaceholder(contacts.contacts.map(buildContactItem), _("Nobody yet.")),
    contacts.heartbeat && buildHeartbeatItem(contacts.heartbeat),
  ]);
}

addStatusListener(renderHealth, (lastStatus) => {
  setText("health-summary", _("not known"));
  renderSensors(lastStatus?.sensors ?? [], false);
});
