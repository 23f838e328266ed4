// Formatting and parsing in the home's time zone, not the browser's. Times are Unix seconds.

const timeZone = document.body.dataset.zone;
export const clock = createClock(timeZone);
export const formatDayAndMinute = (time) => `${clock.day(time)}, ${clock.minute(time)}`;

const isoFormatter = new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
const parseAsUtc = (text) => Date.parse(`${text}Z`) / 1000;
const getUtcOffset = (time) => parseAsUtc(formatInputTime(time)) - Math.floor(time);

/** Format `time` as the value of a `datetime-local` input. */
export const formatInputTime = (time) => isoFormatter.format(time * 1000).replace(" ", "T");
export const formatIsoDate = (time) => formatInputTime(time).slice(0, 10);

/** Parse the value of a `datetime-local` input, or return null if that local time does not exist. An ambiguous one takes the offset of `referenceTime`. */
export function parseInputTime(text, referenceTime) {
  const naiveTime = parseAsUtc(text);
  if (Number.isNaN(naiveTime)) return null;
  const candidates = [referenceTime, naiveTime - 86400, naiveTime + 86400].map((time) => naiveTime - getUtcOffset(time));
  return candidates.find((time) => parseAsUtc(formatInputTime(time)) === naiveTime) ?? null;
}

/** Format an ISO date with its weekday and the name of its month. */
export const formatLongDate = (isoDate) =>
  new Intl.DateTimeFormat(pageLocale, { timeZone: "UTC", dateStyle: "full" }).format(new Date(isoDate));
