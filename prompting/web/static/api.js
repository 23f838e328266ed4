// The HTTP client for the daemon. Every path is relative to the home's base URL.

const REQUEST_TIMEOUT_SECONDS = 12;
/** The daemon rejects a manual prompt that it receives later than this. It is well below the request timeout. */
const SPEECH_DEADLINE_SECONDS = 8;
const RETRY_INTERVAL_SECONDS = 2;
const NO_RESPONSE = _("The prompting system is not answering.");

const baseUrl = new URL(document.body.dataset.home, location.href);
let daemonClockOffset = 0;

export const resolveUrl = (path) => new URL(path, baseUrl);

/** Resolve to the JSON response. A rejection has a user-facing `message`, and `rejected` if the request had no effect. */
export async function fetchJson(path, options = {}) {
  let response;
  try {
    response = await fetch(resolveUrl(path), { ...options, signal: AbortSignal.timeout(REQUEST_TIMEOUT_SECONDS * 1000) });
  } catch {
    throw new Error(NO_RESPONSE);
  }
  // The delay prevents a tight reload loop in a browser that stores no cookies.
  if (response.status === 401) setTimeout(() => location.reload(), 1000);
  if (response.headers.has("X-Time")) daemonClockOffset = Number(response.headers.get("X-Time")) - Date.now() / 1000;
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw Object.assign(new Error(body?.error ?? NO_RESPONSE), { rejected: Boolean(body?.error) && response.status < 500 });
}

export const postJson = (path, fields) =>
  fetchJson(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) });

/** Return the time, on the daemon's clock, after which a prompt that is sent now must be discarded. */
export const getSpeechDeadline = () => Date.now() / 1000 + daemonClockOffset + SPEECH_DEADLINE_SECONDS;

/** Poll `path` every `intervalSeconds`, ignoring superseded responses. Returns a function that polls immediately. */
export function pollJson(path, intervalSeconds, onData, onError) {
  let timer;
  let requestCount = 0;
  async function pollNow() {
    clearTimeout(timer);
    const requestNumber = ++requestCount;
    const [data, error] = await fetchJson(path).then((body) => [body], (reason) => [null, reason]);
    if (requestNumber !== requestCount) return;
    const delaySeconds = error && !error.rejected ? Math.min(intervalSeconds, RETRY_INTERVAL_SECONDS) : intervalSeconds;
    timer = setTimeout(pollNow, delaySeconds * 1000);
    if (error) onError(error);
    else onData(data);
  }
  // Phones suspend timers while the page is hidden.
  document.addEventListener("visibilitychange", () => document.hidden || pollNow());
  pollNow();
  return pollNow;
}
