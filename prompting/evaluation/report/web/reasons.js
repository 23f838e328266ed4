// The explanation of one point in time. Reasons come from the engine, and verdicts from scoring.

/** Return [term, text] pairs for what each system did at `time`, and what was going on. */
function describeTime(log, viewIndex, time) {
  const filterAtTime = (items) => items.filter((item) => Math.abs(item.time - time) <= TIME_TOLERANCE);
  const collectPairs = (getPairs) =>
    log.systems.flatMap((system) =>
      getPairs(system, system.views[viewIndex]).map(([term, text]) => [addSystemPrefix(log, system, term), text]),
    );
  const annotatedActivity = describeActivityAt(log.annotated, time);
  const decisions = collectPairs(({ tracked }, { prompts, suppressed, alerts, silences, cues }) => [
    ...filterAtTime(prompts).map(describePrompt),
    ...filterAtTime(prompts).map(({ top_features }) => ["What raised the score", top_features]),
    ...filterAtTime(suppressed).map(describeSuppression),
    ["Kept silent", !filterAtTime(prompts).length && getTextAt(silences, time)],
    ["Not recognised", annotatedActivity && !describeActivityAt(tracked, time) && "An activity was annotated here, but none was being followed."],
    ...filterAtTime(alerts).map(({ text }) => ["Alerted the carer", text]),
    ...filterAtTime(cues).map(({ text }) => ["The caregiver prompted", text]),
  ]);
  const estimates = collectPairs((system, { threshold }) => [
    ["Need score", describeScore(system, threshold, time)],
    ["Tracked", describeActivityAt(system.tracked, time) || "No activity"],
  ]);
  const annotation = log.annotated.activities.length && (annotatedActivity || "No activity");
  return [...decisions, ...estimates, ["Annotated", annotation], ["Last sensors", log.sensors.describeLatest(time)]];
}

const addSystemPrefix = (log, system, label) => (log.systems.length > 1 ? `${system.name}: ${label}` : label);

/** Times are rounded to tenths of a second, so an entry may be up to 0.05 s later than its event. */
const findEntryIndex = (series, time) => findIndexAtOrBefore(series.times, time + 0.05);
const getTextAt = (series, time) => series.texts[series.text_indices[findEntryIndex(series, time)]];

function describePrompt({ text, level, reason, shadow, verdict }) {
  return [`${shadow ? "Would have said" : "Said"}, at level ${level}`, `“${text}” ${toSentence(reason)}${verdict}`];
}

function describeSuppression({ text, level, reason, cause }) {
  const quotation = text ? `“${text}” ` : "";
  return [`Held back (${cause}), at level ${level}`, `${quotation}${toSentence(reason)}`];
}

/** Describe the latest score sample, or return "" if it is stale or belongs to an earlier attempt. */
function describeScore({ score_samples: samples, tracked }, threshold, time) {
  const index = findEntryIndex(samples, time);
  const attempt = tracked.activities.findLast(([start, end]) => start - 0.1 <= time && time <= end);
  const isCurrent = attempt && samples.times[index] >= Math.max(attempt[0] - 0.1, time - SCORE_LIFETIME);
  const reason = getTextAt(samples, time);
  if (!isCurrent || !reason || threshold === null) return "";
  return `${samples.scores[index]}, with the threshold at ${Number(threshold.toPrecision(3))}. ${toSentence(reason)}`;
}
