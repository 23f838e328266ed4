// Records, chooses and uploads the recording and the picture of one utterance.
import { fetchJson } from "./api.js";
import { bindSpeechForm } from "./speech-form.js";

const STATUS_INTERVAL_MS = 300;
const { path, chunkBytes, maxSeconds } = byId("media").dataset;
let isUploading = false;
let recorder = null;

function showStatus(kind, text, isError = false) {
  Object.assign(byId(`status-${kind}`), { textContent: text, className: isError ? "caution" : "" });
}

async function sendChunks(file, kind, upload) {
  let offset = 0;
  do {
    showStatus(kind, _("Sending: {percent}%", { percent: Math.floor((100 * offset) / (file.size || 1)) }));
    const body = file.slice(offset, offset + Number(chunkBytes));
    const query = new URLSearchParams({ kind, upload, offset, size: file.size });
    await fetchJson(`${path}?${query}`, { method: "POST", headers: { "Content-Type": "application/octet-stream" }, body });
    offset += body.size;
  } while (offset < file.size);
}

/** Upload `file` as `kind`, and reload the page once the daemon has stored it. */
async function uploadFile(file, kind) {
  const upload = Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  isUploading = true;
  try {
    await sendChunks(file, kind, upload);
    showStatus(kind, _("Checking the file…"));
    while (!(await fetchJson(`${path}?upload=${upload}`)).is_finished) await new Promise((resolve) => setTimeout(resolve, STATUS_INTERVAL_MS));
    location.reload();
  } catch (error) {
    showStatus(kind, error.message, true);
  }
  isUploading = false;
}

/** Record from the microphone until `button` is pressed again. */
async function recordAudio(button, kind) {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  const label = button.textContent;
  const timer = setTimeout(() => recorder.stop(), (maxSeconds - 1) * 1000);
  recorder = new MediaRecorder(stream);
  recorder.addEventListener("dataavailable", ({ data }) => {
    clearTimeout(timer);
    for (const track of stream.getTracks()) track.stop();
    recorder = null;
    button.textContent = label;
    uploadFile(data, kind);
  });
  recorder.start();
  button.textContent = _("Stop and save");
  showStatus(kind, _("Recording. Say the words now."));
}

for (const button of document.querySelectorAll("[data-choose-file]")) {
  const input = button.nextElementSibling;
  const { kind } = input.dataset;
  // The microphone needs HTTPS. Over HTTP, the input's `capture` opens the phone's own recorder.
  const usesMicrophone = button.id === "record" && navigator.mediaDevices && window.MediaRecorder;
  button.addEventListener("click", () => {
    if (recorder && usesMicrophone) recorder.stop();
    else if (recorder || isUploading) return;
    else if (usesMicrophone) recordAudio(button, kind).catch(() => showStatus(kind, _("The microphone cannot be used here. Choose a recording instead."), true));
    else input.click();
  });
  input.addEventListener("change", async () => {
    if (input.files.length) await uploadFile(input.files[0], kind);
    input.value = "";
  });
}

if (byId("say")) bindSpeechForm(byId("say"), "send_message", () => ({ text: byId("utterance").textContent }), _("The message was sent."), () => {});
