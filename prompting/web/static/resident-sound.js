// Plays a prompt on the tablet: its recording, or else its text in a local voice.

const SPEECH_START_TIMEOUT_MS = 8000;
const RESUME_TIMEOUT_MS = 500;
const isSoundOff = new URLSearchParams(location.search).get("sound") === "off";
// One gesture unlocks an AudioContext for good, whereas Safari needs one for each <audio> element.
const audioContext = new AudioContext();
let playbackNumber = 0;
let recordingSource = null;

if (navigator.audioSession) navigator.audioSession.type = "playback"; // Safari then ignores the mute switch

const resolveAfter = (milliseconds, value) => new Promise((resolve) => setTimeout(resolve, milliseconds, value));

/** Only local voices are used, since remote ones send the text to the browser's vendor. */
function findLocalVoice() {
  const language = document.documentElement.lang;
  const voices = window.speechSynthesis?.getVoices().filter((voice) => voice.localService) ?? [];
  const getTag = (voice) => voice.lang.toLowerCase().replace("_", "-");
  return voices.find((voice) => getTag(voice) === language) ?? voices.find((voice) => getTag(voice).split("-")[0] === language.split("-")[0]);
}

/** Resolve to whether speech has started. */
function speakText(text) {
  const voice = findLocalVoice();
  if (!voice) return false;
  const hasStarted = new Promise((resolve) => {
    const handlers = { onstart: () => resolve(true), onerror: () => resolve(false) };
    speechSynthesis.speak(Object.assign(new SpeechSynthesisUtterance(text), { voice, lang: voice.lang, rate: 0.9, ...handlers }));
  });
  return Promise.race([hasStarted, resolveAfter(SPEECH_START_TIMEOUT_MS, false)]);
}

/** Resolve to the decoded audio, or to null if it cannot be played. */
async function loadRecording(fetchRecording) {
  try {
    await Promise.race([audioContext.resume(), resolveAfter(RESUME_TIMEOUT_MS)]);
    if (audioContext.state !== "running") return null;
    return await audioContext.decodeAudioData(await (await fetchRecording()).arrayBuffer());
  } catch {
    return null;
  }
}

/** Stop what is playing, and cancel what is still loading. */
export function stopSound() {
  playbackNumber++;
  window.speechSynthesis?.cancel();
  recordingSource?.stop();
  recordingSource = null;
}

/** Resolve to whether sound has started, or to null if `stopSound` cancelled it. `fetchRecording` is optional. */
export async function playSound(text, fetchRecording) {
  stopSound();
  if (isSoundOff) return false;
  const number = playbackNumber;
  const buffer = fetchRecording && (await loadRecording(fetchRecording));
  if (number !== playbackNumber) return null;
  if (!buffer) return (await speakText(text)) || (number === playbackNumber ? false : null);
  recordingSource = Object.assign(audioContext.createBufferSource(), { buffer });
  recordingSource.connect(audioContext.destination);
  recordingSource.start();
  return true;
}

/** Return a value of the daemon's `SoundState`. */
export function getSoundState() {
  if (isSoundOff) return "off";
  if (audioContext.state !== "running") {
    audioContext.resume().catch(() => {}); // a call or an alarm may have interrupted it
    return "blocked";
  }
  return findLocalVoice() ? "ready" : "no_voice";
}

// Browsers block sound until the first user gesture, and Safari needs speech to start within one.
addEventListener("click", () => audioContext.resume(), { capture: true });
addEventListener("click", () => isSoundOff || speakText(" "), { capture: true, once: true });
