// The resident's display: the day and what comes next, or one prompt.
// It never reloads, since that would block sound again, and it shows no error: the carer gets those.
import { createClockFormatter } from "./resident-clock.js";
import { getSoundState, playSound, stopSound } from "./resident-sound.js";
import { getWakeMethod, keepScreenAwake } from "./resident-wake.js";

const POLL_INTERVAL_MS = 500;
const REPORT_INTERVAL_MS = 5000;
const REQUEST_TIMEOUT_MS = 10_000;
/** Without the daemon, upcoming events and the state of a call for help are discarded after this long. */
const MAX_STATE_AGE_MS = 600_000;
const HELP_CONFIRMATION_TIMEOUT_MS = 4000;
const MAX_HELP_AGE_SECONDS = 86_400;
const MIN_FONT_SIZE_PX = 16;

const byId = (id) => document.getElementById(id);
const resolveUrl = (path) => new URL(path, new URL(document.body.dataset.home, location.href));
const getFilePath = (prompt, kind) => `prompt/file?${new URLSearchParams({ id: prompt.id, kind })}`;
const tabletId = (sessionStorage.tabletId = sessionStorage.tabletId ?? Math.random().toString(36).slice(2));

let settings, formatClock;
/** The daemon's latest response. Its clock is used, since a spare tablet's is often wrong. */
let state = { time: Date.now() / 1000, prompt: null, upcoming: [], help: null };
let receivedAt = Date.now();
let displayedPrompt = null;
let fittedContent = "";
let playback = {};
let isSendingAnswers = false;

/** Resolve to the successful response, or reject. With `body`, it is a POST. */
async function sendRequest(path, body) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), REQUEST_TIMEOUT_MS);
  const options = body ? { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) } : {};
  const response = await fetch(resolveUrl(path), { ...options, signal: controller.signal });
  if (!response.ok) throw Object.assign(new Error(`${path} returned status ${response.status}`), { status: response.status });
  return response;
}

function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function applySettings(newSettings) {
  if (JSON.stringify(newSettings) === JSON.stringify(settings)) return;
  settings = newSettings;
  formatClock = createClockFormatter(settings);
  document.documentElement.lang = settings.language;
}

/** Reduce the font size of the element `id` while `isTooLarge(element)`. A word is broken only as a last resort. */
function shrinkText(id, isTooLarge) {
  const element = byId(id);
  Object.assign(element.style, { fontSize: "", overflowWrap: "normal" });
  let fontSize = parseFloat(getComputedStyle(element).fontSize);
  while (isTooLarge(element) && fontSize > MIN_FONT_SIZE_PX) {
    fontSize *= 0.94;
    element.style.fontSize = `${fontSize}px`;
  }
  element.style.overflowWrap = "";
}

/** Make the text and the buttons fit the screen without scrolling. */
function fitTextToScreen() {
  const isTooWide = (element) => element.scrollWidth > element.clientWidth;
  shrinkText("heading", isTooWide);
  shrinkText(displayedPrompt ? "words" : "upcoming-list", (element) => isTooWide(element) || document.documentElement.scrollHeight > innerHeight);
  scrollTo(0, 0);
}

/** Show the prompt's picture in place. A `media` link that is no image is tried as a video, and otherwise omitted. */
function showPicture(prompt) {
  const container = byId("picture");
  container.hidden = true;
  container.textContent = "";
  const src = prompt?.has_picture ? resolveUrl(getFilePath(prompt, "jpg")) : prompt?.media;
  if (!src) return;
  const showElement = ({ target }) => {
    if (displayedPrompt?.id !== prompt.id) return;
    container.append(target);
    container.hidden = false;
    target.play?.().catch(() => {});
    fitTextToScreen();
  };
  const videoProperties = { src, muted: true, loop: true, controls: true, playsInline: true, onloadedmetadata: showElement };
  const loadVideo = () => Object.assign(document.createElement("video"), videoProperties);
  Object.assign(new Image(), { src, alt: prompt.text, onload: showElement, onerror: loadVideo });
}

async function playPrompt(prompt) {
  sessionStorage.playedId = prompt.id;
  const isPlayed = await playSound(prompt.text, prompt.has_recording && (() => sendRequest(getFilePath(prompt, "mp3"))));
  if (isPlayed === null) return;
  playback = { prompt_id: prompt.id, is_played: isPlayed };
  sendReport();
}

function showPrompt(prompt) {
  displayedPrompt = prompt;
  stopSound();
  showPicture(prompt);
  setText("words", prompt?.text ?? "");
  byId("answers").hidden = !prompt;
  if (!prompt) return;
  setText("done", settings.texts[prompt.response_kind]);
  setText("help", settings.texts.help);
  byId("help").hidden = !prompt.has_help_button;
  byId("done").focus({ preventScroll: true });
  if (prompt.may_speak && sessionStorage.playedId !== prompt.id) playPrompt(prompt);
}

function getHelpState(isStale) {
  if (!sessionStorage.helpPressedAt) return isStale ? null : state.help;
  return Date.now() - sessionStorage.helpPressedAt < HELP_CONFIRMATION_TIMEOUT_MS ? "calling" : "undelivered";
}

function renderDisplay() {
  const age = Date.now() - receivedAt;
  const isStale = age > MAX_STATE_AGE_MS;
  const isCurrent = state.prompt && age < state.prompt.seconds_left * 1000 && state.prompt.id !== sessionStorage.dismissedId;
  const prompt = isCurrent ? state.prompt : null;
  const helpState = getHelpState(isStale);
  const clock = formatClock(state.time + age / 1000, isStale || helpState ? [] : state.upcoming);
  document.body.classList.toggle("night", clock.isNight);
  document.body.classList.toggle("prompting", Boolean(prompt));
  setText("heading", prompt?.title || clock.heading);
  setText("time", clock.time);
  setText("date", clock.date);
  setText("upcoming-title", settings.texts.next);
  setText("help-notice", helpState ? settings.texts[helpState] : "");
  byId("clock").hidden = Boolean(prompt);
  byId("upcoming").hidden = Boolean(prompt) || !clock.events.length;
  byId("upcoming-title").hidden = !settings.texts.next;
  if (byId("upcoming-list").textContent !== clock.events.join("")) {
    byId("upcoming-list").textContent = "";
    byId("upcoming-list").append(...clock.events.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  }
  if (prompt?.id !== displayedPrompt?.id) showPrompt(prompt);
  const content = JSON.stringify([prompt?.id, clock.heading, clock.events, helpState]);
  if (content !== fittedContent) fitTextToScreen();
  fittedContent = content;
}

/** Send the answers that the daemon has not confirmed, such as those given during a restart. */
async function sendPendingAnswers() {
  if (isSendingAnswers) return;
  isSendingAnswers = true;
  const { helpPressedAt, pendingAnswerId } = sessionStorage;
  try {
    if (helpPressedAt) {
      await sendRequest("help", { seconds_ago: Math.min(Math.max((Date.now() - helpPressedAt) / 1000, 0), MAX_HELP_AGE_SECONDS) });
      sessionStorage.removeItem("helpPressedAt");
      state.help = "calling";
    }
    if (pendingAnswerId) {
      await sendRequest("done", { id: pendingAnswerId });
      if (sessionStorage.pendingAnswerId === pendingAnswerId) sessionStorage.removeItem("pendingAnswerId");
    }
  } catch {
    // The next successful poll retries.
  }
  isSendingAnswers = false;
}

async function sendReport() {
  await keepScreenAwake();
  const report = { id: tabletId, is_visible: !document.hidden, sound: getSoundState(), wake_method: getWakeMethod(), ...playback };
  try {
    applySettings(await (await sendRequest("resident/report", report)).json());
  } catch (error) {
    // If the browser has cleared its cookies, the key in the page's URL signs it in again.
    if (error.status === 401) sendRequest(location.href).catch(() => {});
  }
}

async function pollState() {
  try {
    state = await (await sendRequest("prompt")).json();
    receivedAt = Date.now();
    sendPendingAnswers();
  } catch {
    // The clock runs on, and the prompt ends with its lease.
  }
  setTimeout(pollState, POLL_INTERVAL_MS);
  renderDisplay();
}

function dismissPrompt() {
  sessionStorage.dismissedId = displayedPrompt.id;
  renderDisplay();
  sendPendingAnswers();
}

byId("done").addEventListener("click", () => {
  sessionStorage.pendingAnswerId = displayedPrompt.id;
  dismissPrompt();
});
byId("help").addEventListener("click", () => {
  sessionStorage.helpPressedAt = sessionStorage.helpPressedAt ?? Date.now();
  dismissPrompt();
  playSound(settings.texts.calling);
});
addEventListener("resize", fitTextToScreen);
document.addEventListener("visibilitychange", sendReport);

applySettings(JSON.parse(byId("settings").textContent));
renderDisplay();
pollState();
sendReport();
setInterval(renderDisplay, 1000);
setInterval(sendReport, REPORT_INTERVAL_MS);
