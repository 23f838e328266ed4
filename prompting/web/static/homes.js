// Refreshes the list of homes in place, which retains the focus and the scroll position.
const REFRESH_INTERVAL_MS = 60_000;
const REQUEST_TIMEOUT_MS = 12_000;
const card = document.getElementById("homes-card");

async function refreshList() {
  const response = await fetch(location.pathname, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) }).catch(() => null);
  if (response?.redirected || response?.status === 401) return location.reload();
  const source = response?.ok ? await response.text().catch(() => "") : "";
  const newCard = new DOMParser().parseFromString(source, "text/html").getElementById(card.id);
  card.hidden = !newCard; // a stale verdict must not remain on display
  document.getElementById("poll-error").hidden = Boolean(newCard);
  if (!newCard || newCard.innerHTML === card.innerHTML) return;
  const focusedUrl = document.activeElement.href;
  card.replaceChildren(...newCard.childNodes);
  [...card.querySelectorAll("a")].find(({ href }) => href === focusedUrl)?.focus({ preventScroll: true });
}

setInterval(refreshList, REFRESH_INTERVAL_MS);
// Phones suspend timers while the page is hidden.
document.addEventListener("visibilitychange", () => document.hidden || refreshList());
