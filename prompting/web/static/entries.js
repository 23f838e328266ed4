// The text of a prompt or alert entry, and the buttons that rate it.
import { buildNormalButton } from "./alert-rating.js";
import { sendCommand } from "./commands.js";
import { buildButton } from "./dom.js";
import { clock } from "./times.js";

const IS_STUDY_VIEW = Boolean(byId("marking"));

/** The shape, CSS classes and label of each kind of mark on the timeline. */
export const LEGEND = {
  said: ["circle", "", pgettext("legend", "said")],
  shadow: ["circle", "hollow", _("would have said")],
  unsent: ["cross", "warn", _("could not be said")],
  by_hand: ["diamond", "human", _("said by hand")],
  message: ["square", "human", pgettext("legend", "message")],
  help: ["diamond", "human hollow", _("help was needed")],
  suppressed: ["pause", "quiet", _("held back")],
  unproven: ["square", "quiet hollow", _("held back as unproven")],
  alert: ["triangle", "warn", pgettext("legend", "alert")],
};

/** Format the entry's kind and text, such as: Would have said: “…”. Only the Study view gives the level. */
export function formatHeadline({ key, text, level, suppression_reason, reason }) {
  let label = capitalizeFirst(LEGEND[key][2]);
  if (key === "suppressed") label += ` (${suppression_reason})`;
  if (!text || key === "alert") return _("{label}: {text}", { label, text: text || reason });
  if (key !== "message" && IS_STUDY_VIEW) label = _("{label}, at level {level}", { label, level });
  return _("{label}: “{text}”", { label, text });
}

/** Format the entry's reason and its later updates. */
export function formatDetails({ key, text, reason, updates }) {
  const reasonText = text && !["alert", "by_hand", "message"].includes(key) ? toSentence(reason) : "";
  return reasonText + updates.map(([time, update]) => `${clock.minute(time)}: ${toSentence(update)}`).join("");
}

/** Build a list item. `idPrefix` makes its element ids unique if the view lists the entry twice. */
export function buildEntryItem(entry, idPrefix, formatTime = clock.minute) {
  const { id, key, helpful, time } = entry;
  const description = html("div", { id: `${idPrefix}-${id}` }, html("time", {}, formatTime(time)), " ", formatHeadline(entry), html("small", {}, formatDetails(entry)));
  if (key === "message") return html("li", {}, description);
  if (key === "alert") {
    const describedBy = { "aria-describedby": description.id };
    const clearMark = () => sendCommand("rate_alert", { id, normal: false }, _("The mark is taken back."));
    const reopenAlert = () => sendCommand("reopen", { id }, _("The alert is open again."));
    const actions = [
      entry.canReopen && buildButton(_("Open again"), reopenAlert, describedBy),
      buildNormalButton(id, { id: `${idPrefix}-normal-${id}`, "aria-pressed": entry.is_normal, ...describedBy }),
      entry.is_normal && buildButton(_("Clear"), clearMark, describedBy),
    ];
    return html("li", {}, description, html("div", { class: "row actions" }, actions));
  }
  const buildRatingButton = (label, rating, confirmation, attributes = {}) =>
    buildButton(label, () => sendCommand("rate_prompt", { id, helpful: rating }, confirmation), {
      id: `${idPrefix}-rate-${rating}-${id}`,
      "aria-describedby": description.id,
      ...attributes,
    });
  const buttons = [
    buildRatingButton(_("Helpful"), true, _("Marked as helpful."), { "aria-pressed": helpful === true }),
    buildRatingButton(_("Unwanted"), false, _("Marked as unwanted."), { "aria-pressed": helpful === false }),
    helpful !== null && buildRatingButton(_("Clear"), null, _("The mark is taken back.")),
  ];
  return html("li", {}, description, html("div", { class: "row actions" }, buttons));
}
