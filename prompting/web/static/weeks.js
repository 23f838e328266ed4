// The chart with a row per day, and the weekly trend. `buildDayChart` is a global from days.js.
import { resolveUrl } from "./api.js";
import { startPolling } from "./commands.js";
import { addClickHandler, renderIfChanged, setText } from "./dom.js";
import { formatLongDate } from "./times.js";

/** For each category, the text for a count of each completion but `alone`. */
const COUNT_FORMATTERS = {
  activities: {
    helped: (count) => _("{count} with help", { count }),
    not_done: (count) => _("{count} not done", { count }),
    unknown: (count) => _("{count} not known", { count }),
  },
  doses: {
    helped: (count) => _("{count} opened after a prompt or late", { count }),
    not_done: (count) => _("{count} not opened", { count }),
    unknown: (count) => _("{count} not known", { count }),
  },
};
let latestResponse = null;

const openDay = (date) => location.assign(resolveUrl(`days/${date}`));

function buildWeekItem(week, category) {
  const counts = week[category];
  const { alone = 0, helped = 0, not_done = 0 } = counts;
  const total = alone + helped + not_done;
  const barFill = html("div");
  barFill.style.width = `${(100 * alone) / (total || 1)}%`;
  const otherCounts = Object.entries(COUNT_FORMATTERS[category])
    .filter(([completion]) => counts[completion])
    .map(([completion, formatCount]) => formatCount(counts[completion]));
  const share = total ? _("{count} of {total} ({percent}%)", { count: alone, total, percent: Math.round((100 * alone) / total) }) : pgettext("week's total", "none");
  const bar = total > 0 && html("div", { class: "bar" }, barFill);
  return html("li", {}, html("span", {}, _("Week of {date}", { date: week.label })), html("span", {}, share), bar, html("small", {}, otherCounts.join(", ")));
}

function renderWeeks() {
  if (!latestResponse) return;
  const { chart, weeks, first_date, today } = latestResponse;
  const weekCount = Number(byId("week-count").value);
  const rows = chart.rows.slice(-7 * weekCount);
  renderIfChanged("chart", rows, () => [buildDayChart({ rows }, { onOpenDay: (row) => openDay(row.date) })]);
  setText("range", rows.length ? _("{first} to {last}", { first: formatLongDate(rows[0].date), last: formatLongDate(rows.at(-1).date) }) : "");
  for (const category of Object.keys(COUNT_FORMATTERS)) {
    const firstIndex = weeks.findIndex((week) => Object.keys(week[category]).length);
    byId(`${category}-card`).hidden = firstIndex < 0;
    const visibleWeeks = weeks.slice(firstIndex).slice(-weekCount - 1);
    renderIfChanged(`${category}-weeks`, visibleWeeks, () => visibleWeeks.toReversed().map((week) => buildWeekItem(week, category)));
  }
  Object.assign(byId("date"), { min: first_date, max: today });
}

byId("week-count").addEventListener("change", renderWeeks);
addClickHandler(byId("print"), () => print());
byId("go-to").addEventListener("submit", (event) => {
  event.preventDefault();
  openDay(byId("date").value);
});
startPolling("weeks", 300, (response) => {
  latestResponse = response;
  renderWeeks();
});
