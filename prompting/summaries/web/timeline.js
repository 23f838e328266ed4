// The timeline widget and DOM helpers that the report and the live page share. Times are Unix seconds.
// User-supplied text enters the document only as text nodes, through `html` and `svg`.
"use strict";

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}
const html = (tag, attributes = {}, ...children) => populateElement(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);
const capitalizeFirst = (text) => text.replace(/^./, (letter) => letter.toUpperCase());
const toSentence = (text) => (text ? `${capitalizeFirst(text).replace(/\.$/, "")}. ` : "");
const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

/** Decode `deltas`, in tenths of a second, to timestamps. The inverse of `encode_time_deltas` in lanes.py. */
function decodeTimeDeltas(deltas) {
  let tenths = 0;
  return deltas.map((delta) => (tenths += delta) / 10);
}

/** Return the index of the last element of the sorted `times` that is at most `time`, or -1. */
function findIndexAtOrBefore(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

function formatDuration(seconds) {
  const units = [[172800, 86400, "day"], [7200, 3600, "hour"], [120, 60, "minute"], [0, 1, "second"]];
  const [, unitSeconds, unit] = units.find(([minSeconds]) => seconds >= minSeconds);
  return Math.round(seconds / unitSeconds).toLocaleString(pageLocale, { style: "unit", unit, unitDisplay: "long" });
}

/** Return timestamp formatters, keyed by precision, that use `timeZone` and not the browser's zone. */
function createClock(timeZone) {
  const createFormatter = (options) => {
    const formatter = new Intl.DateTimeFormat(pageLocale, { timeZone, hourCycle: "h23", ...options });
    return (time) => formatter.format(time * 1000);
  };
  const second = createFormatter({ timeStyle: "medium" });
  return {
    second,
    minute: createFormatter({ timeStyle: "short" }),
    day: createFormatter({ day: "numeric", month: "short" }),
    getSecondOfDay: (time) => second(time).split(":").reduce((sum, part) => sum * 60 + Number(part), 0),
  };
}

/** Decode the result of `encode_sensor_activations` in lanes.py to a lane per room. */
function decodeSensorActivations({ rooms, sensors, time_deltas, sensor_indices }) {
  const times = decodeTimeDeltas(time_deltas);
  const lanes = rooms.map((label) => ({ kind: "ticks", label, times: [] }));
  times.forEach((time, index) => {
    const [, roomIndex] = sensors[sensor_indices[index]];
    lanes[roomIndex].times.push(time);
  });
  /** List the last three distinct sensors that were activated at or before `time`. */
  const describeLatest = (time) => {
    const descriptions = new Map();
    const lastIndex = findIndexAtOrBefore(times, time + 0.05);
    for (let index = lastIndex; index >= 0 && index > lastIndex - 50 && descriptions.size < 3; index--) {
      const [name] = sensors[sensor_indices[index]];
      if (!descriptions.has(name)) descriptions.set(name, _("{name} ({duration} before)", { name, duration: formatDuration(Math.max(time - times[index], 0)) }));
    }
    return [...descriptions.values()].join(", ") || _("None yet");
  };
  return { lanes, describeLatest };
}

function describeActivityAt({ activities, steps }, time) {
  const findLabel = (spans) => spans.findLast(([from, to]) => from - 0.1 <= time && time <= to)?.[2];
  return [findLabel(activities), findLabel(steps)].filter(Boolean).join(": ");
}

/** Build the children of a `dl` from [term, text] pairs, omitting those with no text. */
const buildDefinitions = (pairs) =>
  pairs.filter(([, text]) => text).flatMap(([term, text]) => [html("dt", {}, term), html("dd", {}, text)]);

/** Build the list item for one of the `marks` of a row from `build_day_chart`. */
const buildDayMarkItem = ({ time_label, text }) => html("li", {}, time_label && html("time", {}, time_label), time_label && " ", text);

const SHAPES = {
  circle: "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
  diamond: "m0-6l6 6l-6 6l-6-6z",
  square: "m-4-4h8v8h-8z",
  cross: "m-5-5l10 10m0-10l-10 10",
  triangle: "m0-6l6 11h-12z",
  pause: "m-2.5-5v10m5-10v10",
  dot: "m-1.5 0a1.5 1.5 0 1 0 3 0a1.5 1.5 0 1 0-3 0",
};
const AXIS_STEPS = [5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const LANE_HEIGHTS = { ticks: 18, spans: 26, marks: 26, score: 76 };
const AXIS_HEIGHT = 22;
const MIN_VIEWPORT_SECONDS = 30;
/** Two timestamps that differ by at most this many seconds count as simultaneous. */
const TIME_TOLERANCE = 1.5;
/** A model score is valid for this many seconds. A longer interval breaks the score's line. */
const SCORE_LIFETIME = 20;

/**
 * Lanes over one time axis, with a time that can be selected by pointer or keyboard.
 * A lane has a `label`, and by `kind`: ticks `times`; spans `spans` of [from, to, text];
 * score `times`, `values`, `threshold`; marks `marks` of {time, key}, where `legend[key]`
 * is [shape, classes, label]. The data covers `start` to `end`, and the viewport `from` to `to`.
 */
class Timeline {
  constructor(root, { clock, legend, onSelect }) {
    Object.assign(this, { clock, legend, onSelect, lanes: null, selectedTime: null });
    this.chart = svg("svg", {
      class: "chart",
      tabindex: 0,
      role: "slider",
      "aria-label": _("Timeline. Arrow keys move, plus and minus zoom, Page Up and Page Down go from mark to mark."),
      onkeydown: (event) => this.#handleKeyDown(event),
      onpointerdown: (event) => this.#handlePointerDown(event),
    });
    this.legendList = html("ul", { class: "legend soft" });
    const buildButton = (label, onclick) => html("button", { type: "button", onclick }, label);
    const markButtons = [
      buildButton(_("Previous mark"), () => this.#selectAdjacentMark(-1)),
      buildButton(_("Next mark"), () => this.#selectAdjacentMark(1)),
    ];
    const zoomButtons = [
      buildButton(_("Zoom in"), () => this.#scaleViewport(1 / 3)),
      buildButton(_("Zoom out"), () => this.#scaleViewport(3)),
      buildButton(_("Show all"), () => this.setViewport(this.start, this.end)),
    ];
    root.classList.add("timeline");
    const toolbar = html("div", { class: "row apart" }, [markButtons, zoomButtons].map((group) => html("div", { class: "row" }, group)));
    root.append(toolbar, this.chart, this.legendList);
    new ResizeObserver(() => this.#drawChart()).observe(root);
  }

  /** Replace the data. The viewport is unchanged, or follows `end` if it included the previous end. */
  setData(start, end, lanes) {
    const showedAll = !this.lanes || (this.from <= this.start && this.to >= this.end);
    const shift = this.lanes && this.to >= this.end ? end - this.end : 0;
    Object.assign(this, { start, end, lanes });
    this.marks = lanes.flatMap((lane) => lane.marks ?? []).sort((a, b) => a.time - b.time);
    const usedKeys = new Set(this.marks.map((mark) => mark.key));
    const drawIcon = (key) => svg("svg", { width: 16, height: 16, "aria-hidden": true }, this.#drawMark(key, 8, 8));
    const keys = Object.keys(this.legend).filter((key) => usedKeys.has(key));
    this.legendList.replaceChildren(...keys.map((key) => html("li", {}, drawIcon(key), this.legend[key][2])));
    if (showedAll) this.setViewport(start, end);
    else this.setViewport(this.from + shift, this.to + shift);
  }

  setViewport(from, to) {
    const length = Math.min(Math.max(to - from, MIN_VIEWPORT_SECONDS), this.end - this.start);
    this.from = clamp(from, this.start, this.end - length);
    this.to = Math.min(this.from + length, this.end);
    this.#drawChart();
  }

  selectTime(time) {
    this.selectedTime = clamp(time, this.start, this.end);
    if (this.#isVisible(this.selectedTime)) this.#drawChart();
    else {
      const halfLength = (this.to - this.from) / 2;
      this.setViewport(this.selectedTime - halfLength, this.selectedTime + halfLength);
    }
    this.onSelect(this.selectedTime);
  }

  #isVisible(time) {
    return time !== null && this.from <= time && time <= this.to;
  }

  #scaleViewport(factor) {
    const middle = this.#isVisible(this.selectedTime) ? this.selectedTime : (this.from + this.to) / 2;
    const halfLength = Math.max((this.to - this.from) * factor, MIN_VIEWPORT_SECONDS) / 2;
    this.setViewport(middle - halfLength, middle + halfLength);
  }

  #selectAdjacentMark(direction) {
    const origin = this.selectedTime ?? -direction * Infinity;
    const mark = direction > 0 ? this.marks.find(({ time }) => time > origin) : this.marks.findLast(({ time }) => time < origin);
    if (mark) this.selectTime(mark.time);
  }

  #handleKeyDown(event) {
    const step = (this.to - this.from) / (event.shiftKey ? 10 : 100);
    const origin = this.selectedTime ?? this.from;
    const action = {
      ArrowLeft: () => this.selectTime(origin - step),
      ArrowRight: () => this.selectTime(origin + step),
      Home: () => this.selectTime(this.start),
      End: () => this.selectTime(this.end),
      PageUp: () => this.#selectAdjacentMark(-1),
      PageDown: () => this.#selectAdjacentMark(1),
      "+": () => this.#scaleViewport(1 / 3),
      "=": () => this.#scaleViewport(1 / 3),
      "-": () => this.#scaleViewport(3),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  /** A drag pans the viewport. A click selects its time, or that of a mark within 8 pixels. */
  #handlePointerDown(downEvent) {
    const { from, to } = this;
    const secondsPerPixel = (to - from) / (this.right - this.left);
    const listeners = new AbortController();
    const addListener = (type, handler) => window.addEventListener(type, handler, { signal: listeners.signal });
    let isDrag = false;
    addListener("pointermove", (event) => {
      const pixels = downEvent.clientX - event.clientX;
      isDrag ||= Math.abs(pixels) > 5;
      if (isDrag) this.setViewport(from + pixels * secondsPerPixel, to + pixels * secondsPerPixel);
    });
    addListener("pointercancel", () => listeners.abort());
    addListener("pointerup", (event) => {
      listeners.abort();
      const x = event.clientX - this.chart.getBoundingClientRect().left;
      if (isDrag || x < this.left - 8) return;
      const time = from + (x - this.left) * secondsPerPixel;
      const getDistance = (mark) => Math.abs(mark.time - time);
      const [nearestMark] = this.marks.filter((mark) => getDistance(mark) < 8 * secondsPerPixel).sort((a, b) => getDistance(a) - getDistance(b));
      this.selectTime(nearestMark?.time ?? time);
    });
  }

  #getX(time) {
    return this.left + ((time - this.from) / (this.to - this.from)) * (this.right - this.left);
  }

  /** Return the slice bounds of the sorted `times` that lie in the viewport. */
  #getVisibleRange(times) {
    return [findIndexAtOrBefore(times, this.from - 0.01) + 1, findIndexAtOrBefore(times, this.to) + 1];
  }

  #drawChart() {
    const width = this.chart.parentNode.clientWidth;
    if (!this.lanes || !width) return;
    [this.left, this.right] = [width < 560 ? 96 : 128, width - 8];
    const drawers = { ticks: this.#drawTicksLane, spans: this.#drawSpansLane, score: this.#drawScoreLane, marks: this.#drawMarksLane };
    const elements = [];
    let top = AXIS_HEIGHT;
    for (const lane of this.lanes) {
      const height = LANE_HEIGHTS[lane.kind];
      if (lane.divided) {
        top += 8;
        elements.push(svg("path", { class: "grid", d: `M0 ${top - 3.5}H${width}` }));
      }
      elements.push(this.#drawLabel(lane.label, 0, top + height / 2, this.left - 8), ...drawers[lane.kind].call(this, lane, top, height));
      top += height;
    }
    if (this.#isVisible(this.selectedTime)) {
      elements.push(svg("path", { class: "cursor", d: `M${this.#getX(this.selectedTime)} ${AXIS_HEIGHT - 4}V${top}` }));
    }
    this.chart.replaceChildren(...this.#drawAxis(top), ...elements);
    const sliderValue = this.selectedTime ?? this.from;
    const range = { "aria-valuemin": this.start, "aria-valuemax": this.end, "aria-valuenow": sliderValue };
    populateElement(this.chart, { height: top + 2, "aria-valuetext": this.clock.second(sliderValue), ...range }, []);
  }

  #drawAxis(bottom) {
    const minStep = ((this.to - this.from) / (this.right - this.left)) * 72;
    const step = AXIS_STEPS.find((seconds) => seconds >= minStep) ?? Math.ceil(minStep / 86400) * 86400;
    const elements = [];
    const midnight = Math.floor(this.from) - this.clock.getSecondOfDay(this.from);
    for (let time = midnight + Math.ceil((this.from - midnight) / step) * step; time <= this.to; time += step) {
      const x = Math.round(this.#getX(time)) + 0.5;
      const startsDay = step >= 86400 || (step >= 3600 && this.clock.getSecondOfDay(time) === 0);
      const text = startsDay ? this.clock.day(time + 3600) : this.clock[step < 60 ? "second" : "minute"](time);
      elements.push(svg("path", { class: "grid", d: `M${x} ${AXIS_HEIGHT - 4}V${bottom}` }));
      if (x < this.right - 18) elements.push(svg("text", { x, y: 12, "text-anchor": "middle" }, text));
    }
    return elements;
  }

  #drawLabel(text, x, middle, maxWidth) {
    const maxLength = Math.floor(maxWidth / 6.2);
    const truncated = text.length <= maxLength ? text : maxLength > 4 ? `${text.slice(0, maxLength - 1)}…` : "";
    return svg("text", { x, y: middle + 4 }, truncated, truncated !== text && svg("title", {}, text));
  }

  #drawMark(key, x, y) {
    const [shape, classes] = this.legend[key];
    return svg("path", { class: `mark ${classes}`, "data-key": key, d: `M${x} ${y}${SHAPES[shape]}` });
  }

  #drawTicksLane({ times }, top, height) {
    const columns = new Set(times.slice(...this.#getVisibleRange(times)).map((time) => Math.round(this.#getX(time))));
    return [svg("path", { class: "tick", d: [...columns].map((x) => `M${x} ${top + 4}v${height - 8}`).join("") })];
  }

  #drawSpansLane({ spans, tone = "" }, top, height) {
    let previousX = 0;
    return spans.flatMap(([from, to, text]) => {
      const [x, right] = [Math.max(this.#getX(from), this.left), Math.min(this.#getX(to), this.right)];
      if (right <= x || (right - x < 2 && Math.abs(x - previousX) < 2)) return [];
      previousX = x;
      const box = svg("rect", { x, y: top + 2, width: Math.max(right - x, 3), height: height - 4, rx: 3 });
      const label = right - x > 36 && this.#drawLabel(text, x + 5, top + height / 2, right - x - 8);
      return [svg("g", { class: `span ${tone}` }, svg("title", {}, text), box, label)];
    });
  }

  #drawScoreLane({ times, values, threshold }, top, height) {
    const [startIndex, endIndex] = this.#getVisibleRange(times);
    const maxValue = values.slice(startIndex, endIndex).reduce((a, b) => Math.max(a, b), 0);
    const axisMax = Math.max(maxValue, threshold * 1.25) || 1;
    const getY = (value) => (top + height - 4 - Math.min(value / axisMax, 1) * (height - 10)).toFixed(1);
    let path = "";
    for (let index = startIndex; index < endIndex; index++) {
      const point = `${this.#getX(times[index]).toFixed(1)} ${getY(values[index])}`;
      path += index > startIndex && times[index] - times[index - 1] <= SCORE_LIFETIME ? `L${point}` : `M${point}h0`;
    }
    return [
      svg("path", { class: "threshold", d: `M${this.left} ${getY(threshold)}H${this.right}` }),
      svg("text", { x: this.right, y: Math.max(getY(threshold) - 4, top + 6), "text-anchor": "end" }, "threshold"),
      svg("path", { class: "score", d: path }),
    ];
  }

  #drawMarksLane({ marks }, top, height) {
    const visibleMarks = marks.filter(({ time }) => this.#isVisible(time));
    return visibleMarks.map(({ time, key }) => this.#drawMark(key, this.#getX(time).toFixed(1), top + height / 2));
  }
}
