// Pasted rows as the recordings of a series, with a tick for each missing reading.

const LONGEST_PAUSE = 8; // in ticks, within one labelled example
const UNREAD_CLOCK =
  "The page cannot follow this clock, so each row counts as the next reading. " +
  "If the clock has gaps, simulate will differ.";

// A blank line ends a recording, but in a text of one column it is a missing reading.
function advancesByLines(rows, width) {
  const distances = rows.slice(1).map(({ line }, at) => Math.abs(line - rows[at].line));
  const usual = median(distances); // 2 in a double-spaced text
  if (usual === 1 && width === 1) {
    return distances.map((distance) => (distance > LONGEST_GAP ? BREAK : distance));
  }
  return distances.map((distance) => (distance === 1 || distance === usual ? 1 : BREAK));
}

// A clock knows better than a blank line whether a log goes on, but not whether a labelled example
// does.
function advancesOf(rows, width, byClock) {
  const byLines = advancesByLines(rows, width);
  if (!byClock || !model.classes.length) return byClock ?? byLines;
  return byClock.map((advance, at) =>
    byLines[at] === BREAK || advance > LONGEST_PAUSE ? BREAK : advance,
  );
}

function pastedSeries(text) {
  const { rows: given, hasClock, width } = readRows(text);
  const clock = hasClock ? onTicks(given) : null;
  const rows = clock?.rows ?? given;
  const advances = [BREAK, ...advancesOf(rows, width, clock?.advances)];
  const gap = { readings: Array(model.channels).fill(NaN), truth: null };
  const recordings = [];
  for (const [at, row] of rows.entries()) {
    if (advances[at] === BREAK) recordings.push([row]);
    else recordings.at(-1).push(...Array(advances[at] - 1).fill(gap), row);
  }
  const examples = recordings.map((ticks) => ({
    readings: ticks.flatMap(({ readings }) => readings),
    truth: ticks.map(({ truth }) => truth),
    place: `lines ${grouped(ticks[0].line)} to ${grouped(ticks.at(-1).line)}`,
  }));
  const skipped = recordings.flat().length - rows.length;
  if (hasClock && !clock) return { examples, note: UNREAD_CLOCK };
  return { examples, note: skipped ? `Gaps add ${counted(skipped, "missing reading")}.` : "" };
}
