// On every view but Today: the verdict, while an alert is open. It is fixed, so that it moves no control.
import { setText } from "./dom.js";
import { addStatusListener } from "./status.js";

addStatusListener(({ alerts, verdict }) => {
  const hasOpenAlert = alerts.some(({ acknowledged, urgent, over }) => !acknowledged && (urgent || !over));
  setText("alert-banner", hasOpenAlert ? `⚠\u00a0${verdict.text}` : "");
  byId("alert-banner").hidden = !hasOpenAlert;
});
