// The "This was normal" button. It records the mark, and opens the proposed change if the home has settings pages.
import { sendCommand } from "./commands.js";
import { buildButton } from "./dom.js";

export function buildNormalButton(id, attributes) {
  async function markNormal() {
    const { normalUrl } = document.body.dataset;
    const isRecorded = await sendCommand("rate_alert", { id, normal: true }, _("Marked as normal."));
    if (isRecorded && normalUrl) location.assign(`${normalUrl}?${new URLSearchParams({ alert: id })}`);
  }
  return buildButton(_("This was normal"), markNormal, attributes);
}
