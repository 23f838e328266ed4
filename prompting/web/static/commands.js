// Polls each view's data, sends its commands, and reports failures of either.
import { pollJson, postJson } from "./api.js";
import { buildButton, setText } from "./dom.js";

const errorsByPath = new Map();
const pollers = [];
let noticeTimer;

function setPollError(path, error) {
  errorsByPath.set(path, error && `${toSentence(error.message)}${error.rejected ? "" : _("What you see may be out of date.")}`);
  const text = [...new Set(errorsByPath.values())].filter(Boolean).join(" ");
  setText("poll-error", text);
  byId("poll-error").hidden = !text;
  if (error) document.dispatchEvent(new CustomEvent("pollerror", { detail: { path } }));
}

/** Call `render` with the response from `path` every `intervalSeconds`, and after each command. */
export function startPolling(path, intervalSeconds, render) {
  const handleData = (data) => {
    setPollError(path, null);
    render(data);
  };
  pollers.push(pollJson(path, intervalSeconds, handleData, (error) => setPollError(path, error)));
}

/** Show `text` at the bottom of the screen for `seconds`. With `undo`, add a button that calls it. */
export function showNotice(text, { undo, seconds = undo ? 12 : 4 } = {}) {
  clearTimeout(noticeTimer);
  byId("notice").replaceChildren(text);
  if (undo) {
    // It starts disabled, since it may appear under the second tap of a double tap.
    const undoButton = buildButton(_("Undo"), undo, { "aria-disabled": true });
    setTimeout(() => undoButton.removeAttribute("aria-disabled"), 700);
    byId("notice").append(undoButton);
  }
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), seconds * 1000);
}

/** Show why a request failed. `note` is appended if it may still have had an effect. */
export function showRequestError(error, note = "") {
  if (error.rejected) showNotice(toSentence(_("Not done.")) + toSentence(error.message), { seconds: 15 });
  else showNotice(toSentence(_("Not confirmed.")) + toSentence(error.message) + note, { seconds: 30 });
}

/** Send `command`, show `confirmation` or the error, and resolve to whether the daemon confirmed it. */
export async function sendCommand(command, fields, confirmation, undo) {
  const error = await postJson(`command/${command}`, fields).then(() => null, (reason) => reason);
  if (!error) showNotice(confirmation, { undo });
  else showRequestError(error, "not_after" in fields ? _("If it has not been said by now, it will not be.") : "");
  for (const pollNow of pollers) pollNow();
  return !error;
}
