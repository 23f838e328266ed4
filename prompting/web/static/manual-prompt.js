// The form for a manual prompt, for the activity and step that are being marked.
import { setText } from "./dom.js";
import { getActivity } from "./marks.js";
import { bindSpeechForm } from "./speech-form.js";

const NO_ACTIVITY = { id: "", name: _("no activity"), level_texts: ["", "", ""], is_neutral_only: false };
let activityId = "";
let stepOptions = [NO_ACTIVITY];

const getSelectedStep = () => stepOptions.find(({ id }) => id === byId("for-step").value) ?? stepOptions[0];
const getCustomText = () => (getSelectedStep().is_neutral_only ? "" : byId("prompt-text").value.trim());

function renderPreview() {
  const { level_texts, is_neutral_only } = getSelectedStep();
  byId("prompt-text").disabled = is_neutral_only;
  const text = getCustomText() || level_texts[byId("level").value - 1];
  setText("preview", is_neutral_only ? _("“{text}” A hazard or medicine only ever gets this neutral check.", { text }) : _("“{text}”", { text }));
}

document.addEventListener("marking", ({ detail }) => {
  activityId = detail.activity;
  const { whole = NO_ACTIVITY, steps } = getActivity(activityId);
  stepOptions = [whole, ...steps];
  byId("for-step").replaceChildren(...stepOptions.map(({ id, name }) => new Option(name, id)));
  byId("for-step").value = detail.step ?? "";
  byId("manual-prompt").dispatchEvent(new Event("input"));
});

byId("manual-prompt").addEventListener("input", renderPreview);
const getFields = () => ({ activity: activityId, step: getSelectedStep().id, level: Number(byId("level").value), text: getCustomText() });
bindSpeechForm(byId("manual-prompt"), "say", getFields, _("Prompt sent."), () => {
  byId("prompt-text").value = "";
  renderPreview();
});
