// Formats the display's day, time and upcoming events, in the home's language and time zone.

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const AFTERNOON_START = "12:00";
const EVENING_START = "18:00";

function isValidLocale(tag) {
  try {
    return Intl.DateTimeFormat.supportedLocalesOf(tag).length > 0;
  } catch {
    return false;
  }
}

/** Return a function from Unix seconds and the daemon's upcoming events to the texts of the display at rest. */
export function createClockFormatter({ language, zone, night, texts, headings }) {
  const locale = isValidLocale(language) ? language : "en";
  const createFormat = (options, formatLocale = locale) => new Intl.DateTimeFormat(formatLocale, { timeZone: zone, ...options });
  const timeFormat = createFormat({ hour: "numeric", minute: "2-digit" });
  const dateFormat = createFormat({ day: "numeric", month: "long", year: "numeric" }, locale === "en" ? "en-GB" : locale);
  const headingFormat = createFormat({ weekday: "long", dayPeriod: "long" });
  const sortableTimeFormat = createFormat({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" }, "en-GB");
  const weekdayFormat = createFormat({ weekday: "short" }, "en-GB");
  const [nightStart, nightEnd] = night;

  function formatEvent({ name, starts_at }) {
    const title = name.charAt(0).toLocaleUpperCase(locale) + name.slice(1);
    return starts_at ? `${title}, ${timeFormat.format(starts_at * 1000)}` : title;
  }

  return (now, events) => {
    const date = new Date(now * 1000);
    const timeOfDay = sortableTimeFormat.format(date);
    const isNight = timeOfDay < nightEnd || (nightStart > nightEnd && timeOfDay >= nightStart);
    // The heading gives the part of the day, and "AM" at night would read as morning.
    const time = timeFormat.formatToParts(date).filter((part) => part.type !== "dayPeriod").map((part) => part.value).join("").trim();
    if (isNight) return { isNight, heading: texts.night, time, date: "", events: [] };
    const partIndex = (timeOfDay >= AFTERNOON_START) + (timeOfDay >= EVENING_START);
    const heading = headings ? headings[WEEKDAYS.indexOf(weekdayFormat.format(date))][partIndex] : headingFormat.format(date);
    return { isNight, heading, time, date: dateFormat.format(date), events: events.filter((event) => now < event.until).map(formatEvent) };
  };
}
