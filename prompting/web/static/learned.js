// Which learned activities may prompt, and the suppressed prompts that await the carer's rating.
import { startPolling } from "./commands.js";
import { addPlaceholder, renderIfChanged } from "./dom.js";
import { buildEntryItem } from "./entries.js";
import { formatDayAndMinute } from "./times.js";

function buildActivityItem({ name, can_prompt, reason, can_prompt_when_marked, reason_when_marked }) {
  const label = can_prompt ? _("may speak") : can_prompt_when_marked ? _("may speak only after its Start is marked") : _("stays silent");
  const markedLine = reason_when_marked !== reason && html("small", {}, _("After a marked Start: {reason}", { reason: reason_when_marked }));
  return html("li", {}, html("div", {}, `${capitalizeFirst(name)}: `, html("strong", {}, label), html("small", {}, reason), markedLine));
}

startPolling("learned", 20, ({ activities, unproven }) => {
  byId("learned-card").hidden = !activities.length && !unproven.length;
  renderIfChanged("learned-activities", activities, () => activities.map(buildActivityItem));
  renderIfChanged("unproven", unproven, () =>
    addPlaceholder(unproven.toReversed().map((entry) => buildEntryItem(entry, "unproven", formatDayAndMinute)), _("None in the last two weeks.")),
  );
});
