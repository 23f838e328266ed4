// A form whose text is spoken to the resident immediately.
import { getSpeechDeadline } from "./api.js";
import { sendCommand, showNotice } from "./commands.js";

/** A second submission within this interval, with no input in between, is a double tap. */
const DOUBLE_TAP_MS = 1000;

/** On submit, send `command` with `getFields()`. `onSent` is called on success, unless the form has been edited since. */
export function bindSpeechForm(form, command, getFields, confirmation, onSent) {
  const showDuplicateNotice = () => showNotice(`${confirmation} ${_("The second press was not sent.")}`);
  let latest = null;
  form.addEventListener("input", () => (latest = null));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (latest && (latest.isPending || performance.now() - latest.submittedAt < DOUBLE_TAP_MS)) {
      latest.hasDuplicate = true;
      if (latest.isConfirmed) showDuplicateNotice();
      return;
    }
    const submission = { submittedAt: performance.now(), isPending: true };
    latest = submission;
    showNotice(_("Sending…"), { seconds: 15 });
    submission.isConfirmed = await sendCommand(command, { ...getFields(), not_after: getSpeechDeadline() }, confirmation);
    submission.isPending = false;
    if (submission.isConfirmed && submission.hasDuplicate) showDuplicateNotice();
    if (submission.isConfirmed && latest === submission) onSent();
  });
}
