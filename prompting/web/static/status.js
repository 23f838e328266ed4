// Polls the home's status once a second, for every module that displays it.
import { startPolling } from "./commands.js";

const listeners = [];
let latestStatus = null;
let isStale = false;

/** Call `listener` with each status. Call `onStale` when a poll fails, to remove claims about the present. */
export function addStatusListener(listener, onStale) {
  listeners.push({ listener, onStale });
  if (latestStatus && !isStale) listener(latestStatus);
  else if (isStale) onStale?.(latestStatus);
}

document.addEventListener("pollerror", ({ detail: { path } }) => {
  if (path !== "now") return;
  isStale = true;
  for (const { onStale } of listeners) onStale?.(latestStatus);
});

startPolling("now", 1, (status) => {
  [latestStatus, isStale] = [status, false];
  for (const { listener } of listeners) listener(status);
});
