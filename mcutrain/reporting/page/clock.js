// A pasted log's clock as ticks, by the rules of mcutrain/data/series/clock.py. A clock that needs more
// than these rules is not read at all, and the user is told.

const BREAK = 0;
const LONGEST_GAP = 500; // in ticks: after a longer silence, the readings are another recording
const JITTER_REACH = 6; // in median deviations from the usual step
const COARSE_SHARE = 0.1; // of the rows, repeating the time of the row before
const SUSTAINED_STEPS = 20; // so many odd steps in a row are a change of rate
const SAME_PERIOD = 1.2,
  OTHER_PERIOD = 1.5; // as ratios: between files, and within one
const ISO_TIME =
  /^(\d{4}-\d\d(?:-\d\d)?)(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[-+]\d\d:\d\d)?)?$/;

function median(numbers) {
  return Float64Array.from(numbers).sort()[Math.floor((numbers.length - 1) / 2)];
}

function secondsIn(cell) {
  const [, date, time = "00:00", zone = "Z"] = ISO_TIME.exec(cell) ?? [];
  return date ? Date.parse(`${date}T${time}${zone}`) / 1000 : NaN;
}

function isNear(step, period, ratio) {
  return period / ratio < step && step < period * ratio;
}

// The rows from the oldest on, and the ticks from each to the next, or BREAK. Null if the clock is not read.
function onTicks(given) {
  const areDates = ISO_TIME.test(given[0].time);
  const timeOf = ({ time }) =>
    areDates ? secondsIn(time) : numberIn(time, decimalMark([time]) ?? ".");
  const stepsOf = (rows) => rows.slice(1).map((row, at) => timeOf(row) - timeOf(rows[at]));
  const signs = Map.groupBy(stepsOf(given), Math.sign);
  const isNewestFirst = signs.get(-1)?.length > 9 * (signs.get(1)?.length ?? 0);
  const rows = isNewestFirst ? given.toReversed() : given;
  const steps = stepsOf(rows);
  const rising = steps.filter((step) => step > 0),
    usual = median(rising);
  const isCoarse = steps.filter((step) => step === 0).length > COARSE_SHARE * steps.length;
  const odd = stretchesOf(range(steps.length), (at) =>
    isNear(steps[at], usual, OTHER_PERIOD) ? NaN : 1,
  );
  const changesRate = odd.some(({ first, last }) => last - first + 1 >= SUSTAINED_STEPS);
  if (steps.some(Number.isNaN) || isCoarse || changesRate) return null;
  if (
    areDates &&
    model.samplePeriod &&
    rising.length &&
    !isNear(usual, model.samplePeriod, SAME_PERIOD)
  ) {
    throw new Complaint(
      `These rows are ${spell(usual, 4)} s apart, and the model takes one every ${spell(model.samplePeriod, 4)} s.`,
    );
  }

  const slack = Math.max(
    usual / 2,
    JITTER_REACH * median(rising.map((step) => Math.abs(step - usual))),
  );
  const advances = steps.map((step, at) => {
    // A reading that is only late is followed by an early one.
    const isLate = step - usual + Math.min((steps[at + 1] ?? usual) - usual, 0) > slack;
    const missed = isLate ? roundHalfToEven(step / usual - 1) : 0;
    return step < 0 || missed > LONGEST_GAP ? BREAK : 1 + missed;
  });
  // Nor may the missing ticks far outnumber the rows.
  const ticks = advances.reduce((sum, each) => sum + each, 0);
  return ticks > 3 * rows.length + LONGEST_GAP ? null : { rows, advances };
}
