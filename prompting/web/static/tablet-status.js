// The state of the resident's tablet, for the carer.
import { startPolling } from "./commands.js";
import { renderIfChanged } from "./dom.js";

startPolling("tablet/status", 2, ({ lines }) => {
  const items = lines.length ? lines : [{ text: _("No tablet shows the prompts.") }];
  renderIfChanged("tablet-status", items, () =>
    items.map(({ text, is_fault }) => html("li", { class: is_fault ? "fault" : "" }, is_fault ? `⚠\u00a0${text}` : text)));
});
