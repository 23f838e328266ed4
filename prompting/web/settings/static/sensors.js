// Highlights each sensor when it is activated, and appends newly discovered sensors.
import { isEdited } from "./drafts.js";
import { fetchCurrentPage } from "./forms.js";

const POLL_INTERVAL_MS = 1000;
const HIGHLIGHT_MS = 4000;
/** Home Assistant may ban an address that repeatedly sends an invalid token. */
const MAX_FAILURES = 3;

const byId = (id) => document.getElementById(id);
const usageUrl = byId("sensors").dataset.uses;
const lastActivations = new Map();
let failureCount = 0;
let noticeTimer;

/** Mark a sensor as faulty, and move the choice of its replacement out of its collapsed details. */
function showFault(row, error) {
  const fault = row.querySelector(".sensor-fault");
  fault.querySelector("p").textContent = error;
  if (fault.hidden) fault.append(row.querySelector(".replacement"));
  fault.hidden = false;
}

function renderUsage(row, { is_on: isOn, activation_count: count, error }) {
  const last = lastActivations.get(row.id) ?? { count, at: -Infinity };
  if (count > last.count) {
    last.at = performance.now();
    // Its row may be off the screen.
    byId("notice").textContent = _("Just used: {name}", { name: row.dataset.name });
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => byId("notice").replaceChildren(), HIGHLIGHT_MS);
  }
  lastActivations.set(row.id, { ...last, count });
  const recent = performance.now() < last.at + HIGHLIGHT_MS;
  row.classList.toggle("lit", isOn || recent);
  row.querySelector(".state").textContent = isOn ? _("On now") : recent ? _("Just used") : count ? `✓ ${_("Works")}` : "";
  if (error && row.querySelector(".replacement")) showFault(row, error);
}

function addNewOptions(select, options) {
  for (const option of options) {
    if (![...select.options].some(({ value }) => value === option.value)) select.add(option);
  }
}

async function addNewRows() {
  for (const row of (await fetchCurrentPage()).querySelectorAll(".sensor")) {
    if (byId(row.id)) {
      addNewOptions(byId(row.id).querySelector(".replacement select"), row.querySelectorAll(".replacement option"));
      continue;
    }
    byId("rows").append(row);
    byId("none")?.remove();
    lastActivations.set(row.id, { count: 0, at: -Infinity });
  }
}

async function pollUsage() {
  const result = await (await fetch(usageUrl)).json();
  if (result.error) return result.error;
  if (result.keys.some((key) => !byId(`sensor-${key}`))) await addNewRows();
  for (const [key, usage] of Object.entries(result.usage)) {
    if (byId(`sensor-${key}`)) renderUsage(byId(`sensor-${key}`), usage);
  }
  return "";
}

async function pollRepeatedly() {
  if (!document.hidden) {
    const error = await pollUsage().catch(() => _("The prompting system is not answering."));
    failureCount = error ? failureCount + 1 : 0;
    byId("unheard").hidden = failureCount < MAX_FAILURES;
    byId("unheard").textContent = `${error} ${_("Sensors will not light up until you open this page again.")}`;
  }
  if (failureCount < MAX_FAILURES) setTimeout(pollRepeatedly, POLL_INTERVAL_MS);
}
if (usageUrl) pollRepeatedly();

// The fields of hundreds of unedited rows would exceed the server's limit on a request's size.
byId("sensors").addEventListener("formdata", ({ formData }) => {
  for (const row of document.querySelectorAll(".sensor:not([data-edited])")) {
    const controls = [...row.querySelectorAll("[name*='.']")];
    if (controls.some((control) => isEdited(control) || (control.name.endsWith(".replacement") && control.value))) continue;
    for (const { name } of controls) formData.delete(name);
  }
});
