// The first screen: the verdict, and the facts that it is based on.
import { renderIfChanged, setText } from "./dom.js";
import { addStatusListener } from "./status.js";
import { clock, formatDayAndMinute } from "./times.js";

const SEVERITY_SYMBOLS = { warning: "⚠\u00a0", unknown: "?\u00a0" };
const MODE_EFFECTS = {
  shadow: _("Shadow mode: nothing is said"),
  away: _("Away mode: nothing is said"),
  visitor: _("Visitor mode: activities are not prompted"),
};

function renderVerdict({ text, level }) {
  setText("verdict", text);
  byId("verdict").dataset.level = level;
}

function buildFactList(facts) {
  return facts.flatMap(({ topic, text, severity }, index) => [
    topic !== facts[index - 1]?.topic && html("dt", {}, topic),
    html("dd", { class: severity === "warning" ? "fault" : "" }, SEVERITY_SYMBOLS[severity], capitalizeFirst(text)),
  ]);
}

/** Describe a mode or snooze that suppresses prompts, since either is easily left on by mistake. */
function describeSuppression({ mode, snoozed_until }) {
  return MODE_EFFECTS[mode] ?? (snoozed_until ? _("Snoozed until {time}.", { time: clock.minute(snoozed_until) }) : "");
}

function renderOverview(status) {
  const { marked_attempt, inferred_activity, contacts } = status;
  renderVerdict(status.verdict);
  const extraFacts = [
    { topic: _("Doing"), text: marked_attempt ? _("{activity} (as marked)", { activity: marked_attempt.text }) : inferred_activity && _("{activity} (a guess)", { activity: inferred_activity }) },
    { topic: _("Prompts"), text: describeSuppression(status) },
  ];
  renderIfChanged("facts", [...status.facts, ...extraFacts.filter(({ text }) => text)], buildFactList);
  setText("unreachable", contacts?.warning ?? "");
  byId("unreachable").hidden = !contacts?.warning;
}

function renderStaleOverview(lastStatus) {
  renderVerdict({ text: _("Cannot tell just now"), level: "attention" });
  const facts = [
    { topic: _("Faults"), text: _("This page cannot reach the home. Prompts and alerts may have stopped."), severity: "warning" },
    lastStatus && { topic: _("Last news"), text: formatDayAndMinute(lastStatus.time) },
  ];
  renderIfChanged("facts", facts.filter(Boolean), buildFactList);
}

addStatusListener(renderOverview, renderStaleOverview);
