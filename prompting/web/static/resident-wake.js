// Prevents the screen from sleeping. The wake lock needs HTTPS, so over HTTP a silent video plays behind the page.

const video = document.getElementById("wake-video");
const canvas = Object.assign(document.createElement("canvas"), { width: 16, height: 16 });
let wakeLock = null;

const isLockHeld = () => Boolean(wakeLock && !wakeLock.released);

async function playVideo() {
  canvas.getContext("2d").fillRect(0, 0, canvas.width, canvas.height); // the stream has a frame only after a paint
  if (!video.srcObject) video.srcObject = canvas.captureStream();
  await video.play();
}

/** Renew the lock or the video. A browser ends both whenever the page is hidden. */
export async function keepScreenAwake() {
  if (document.hidden || isLockHeld()) return;
  wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
  if (isLockHeld()) video.pause();
  else playVideo().catch(() => {});
}

/** Return a value of the daemon's `WakeMethod`. */
export function getWakeMethod() {
  if (isLockHeld()) return "wake_lock";
  return video.paused ? "none" : "video";
}

addEventListener("click", keepScreenAwake); // Safari grants the lock only after a gesture
