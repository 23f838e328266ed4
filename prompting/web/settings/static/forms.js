// Behaviour shared by all settings pages. The forms themselves are plain HTML.
import "./drafts.js";

const POLL_INTERVAL_MS = 700;
const DOUBLE_TAP_MS = 400;
const SUBMIT_TIMEOUT_MS = 30_000;

/** Fetch and parse the current version of this page. */
export async function fetchCurrentPage() {
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// A second tap must not send a form twice, while the first request is pending.
let submittedAt = -Infinity;
addEventListener("pageshow", () => (submittedAt = -Infinity));
document.addEventListener("submit", (event) => {
  if (performance.now() < submittedAt + SUBMIT_TIMEOUT_MS) return event.preventDefault();
  submittedAt = performance.now();
  event.submitter?.setAttribute("aria-disabled", "true");
  setTimeout(() => event.submitter?.removeAttribute("aria-disabled"), SUBMIT_TIMEOUT_MS);
});
addEventListener("pageshow", () => {
  for (const button of document.querySelectorAll("button[aria-disabled]")) button.removeAttribute("aria-disabled");
});

// Nor may it reach the next page, which may have a button at the same position.
document.addEventListener("click", () => sessionStorage.setItem("prompting-tapped", Date.now()));
const remainingMs = Number(sessionStorage.getItem("prompting-tapped")) + DOUBLE_TAP_MS - Date.now();
if (remainingMs > 0 && remainingMs <= DOUBLE_TAP_MS) {
  document.body.classList.add("settling");
  setTimeout(() => document.body.classList.remove("settling"), remainingMs);
}

for (const list of document.querySelectorAll("[data-guess-zone]")) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if ([...list.options].some((option) => option.value === zone)) list.value = zone;
}

/** Replace `placeholder` with its finished version once the background job is done. */
async function pollUntilDone(placeholder) {
  const page = await fetchCurrentPage().catch(() => null);
  const updated = page?.getElementById(placeholder.id);
  if (page && !updated) location.reload();
  else if (updated && !updated.hasAttribute("data-waiting")) placeholder.replaceWith(updated);
  else setTimeout(pollUntilDone, POLL_INTERVAL_MS, placeholder);
}
for (const placeholder of document.querySelectorAll("[data-waiting]")) setTimeout(pollUntilDone, POLL_INTERVAL_MS, placeholder);
