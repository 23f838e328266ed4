// The controls for the mode, the snooze and the help mark, and the reason why there is no prompt.
import { sendCommand } from "./commands.js";
import { addClickHandler, setText } from "./dom.js";
import { addStatusListener } from "./status.js";
import { clock } from "./times.js";

const MODE_DESCRIPTIONS = {
  live: _("Live: prompts are said to the resident."),
  shadow: _("Shadow: prompts are recorded, but nothing is said to the resident."),
  away: _("Away: nobody should be at home, so nothing is said and the resident is not watched."),
  visitor: _("Visitor: someone else is at home, so activities are not prompted."),
};

function renderModes({ mode, snoozed_until, silence }) {
  for (const button of document.querySelectorAll("[data-mode]")) {
    button.setAttribute("aria-pressed", button.dataset.mode === mode);
  }
  setText("mode-description", MODE_DESCRIPTIONS[mode] + (snoozed_until ? ` ${_("Snoozed until {time}.", { time: clock.minute(snoozed_until) })}` : ""));
  setText("silence", silence);
  byId("wake").hidden = !snoozed_until;
}

addStatusListener(renderModes, () => {
  setText("mode-description", "");
  setText("silence", _("Not known just now."));
});

addClickHandler(byId("help-now"), () => sendCommand("help_was_needed", {}, _("Marked: help was needed.")));
byId("modes").addEventListener("click", ({ target }) => {
  const { mode, snooze } = target.dataset;
  if (mode) sendCommand("set_mode", { mode }, MODE_DESCRIPTIONS[mode]);
  if (snooze) sendCommand("snooze", { minutes: Number(snooze) }, Number(snooze) ? _("Snoozed.") : _("Snooze ended."));
});
