// A pasted log's clock as ticks, by the rules of mcutrain/data/series/clock.py. A clock that needs
// more than these rules is not read at all, and the user is told.

const BREAK = 0;
const LONGEST_GAP = 500; // in ticks: after a longer silence, the readings are another recording
const JITTER_REACH = 6; // in median deviations from the usual step
const COARSE_SHARE = 0.1; // of the rows, repeating the time of the row before
const SUSTAINED_STEPS = 20; // so many odd steps in a row are a change of rate
const SAME_PERIOD = 1.2;
const OTHER_PERIOD = 1.5; // as ratios: between files, and within one
const DATE = /^(\d{1,4})[-./](\d\d?)[-./](\d{1,4})(?:,? +|T|$)/;
const TIME_OF_DAY = /^(?:(\d\d?)[:.](\d\d)(?:[:.](\d\d(?:\.\d+)?))? ?([ap]m)?Z?)?$/i;

function median(numbers) {
  return Float64Array.from(numbers).sort()[Math.floor((numbers.length - 1) / 2)];
}

// A date in numbers, with or without a time of day. NaN for anything else.
function secondsIn(cell, isDayFirst) {
  const [date, time] = [DATE.exec(cell), TIME_OF_DAY.exec(cell.replace(DATE, ""))];
  if (!date || !time) return NaN;
  let [year, month, day] = date.slice(1).map(Number);
  if (date[1].length < 4) [year, month, day] = isDayFirst ? [day, month, year] : [day, year, month];
  const [, hours = 0, minutes = 0, seconds = 0, half] = time;
  const hour = half ? (hours % 12) + (half.toLowerCase() === "pm" ? 12 : 0) : Number(hours);
  return month > 12 ? NaN : Date.UTC(year, month - 1, day, hour, minutes) / 1000 + Number(seconds);
}

// Where both orders of day and month fit, the one that spans less time is meant.
function timesOf(cells) {
  if (!DATE.test(cells[0])) return cells.map((cell) => numberIn(cell, decimalMark([cell]) ?? "."));
  const orders = [true, false].map((isDayFirst) =>
    cells.map((cell) => secondsIn(cell, isDayFirst)),
  );
  const [dayFirst, monthFirst] = orders.map((times) =>
    times.some(Number.isNaN) ? Infinity : extremes(times)[1] - extremes(times)[0],
  );
  return dayFirst <= monthFirst ? orders[0] : orders[1];
}

function differences(times) {
  return times.slice(1).map((time, at) => time - times[at]);
}

function isNear(step, period, ratio) {
  return period / ratio < step && step < period * ratio;
}

// The rows from the oldest on, and the ticks from each to the next, or BREAK. Null if the clock is
// not read.
function onTicks(given) {
  const times = timesOf(given.map(({ time }) => time));
  const signs = Map.groupBy(differences(times), Math.sign);
  const isNewestFirst = signs.get(-1)?.length > 9 * (signs.get(1)?.length ?? 0);
  const rows = isNewestFirst ? given.toReversed() : given;
  const steps = differences(isNewestFirst ? times.toReversed() : times);
  const rising = steps.filter((step) => step > 0);
  const usual = median(rising);
  const isCoarse = steps.filter((step) => step === 0).length > COARSE_SHARE * steps.length;
  const odd = stretchesOf(range(steps.length), (at) =>
    isNear(steps[at], usual, OTHER_PERIOD) ? NaN : 1,
  );
  const changesRate = odd.some(({ first, last }) => last - first + 1 >= SUSTAINED_STEPS);
  if (steps.some(Number.isNaN) || isCoarse || changesRate) return null;
  const knowsBothPeriods = DATE.test(given[0].time) && model.samplePeriod && rising.length;
  if (knowsBothPeriods && !isNear(usual, model.samplePeriod, SAME_PERIOD)) {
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
