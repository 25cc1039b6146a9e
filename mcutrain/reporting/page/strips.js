// A lane for one column of a series, with its latest readings as fields. A drag redraws it.

const IS_WATCHED = Boolean(extraNamed("event") || extraNamed("anomaly"));
const MOST_WINDOW_FIELDS = model.channels > 2 ? 16 : 32;
const MOST_DOTTED_TICKS = 64;
const MOST_NAMED_CATEGORIES = 8;
const CATEGORY_PIXELS = 18;
const TALL_PIXELS = 130;
const SHORT_PIXELS = 56;
const KEY_STEPS = 20; // presses of an arrow, from the bottom of a strip to its top

// The values at the bottom and the top of a strip: round ones, with room to draw above and below.
function stripEnds(values, column) {
  if (column.categories.length) return [0, column.categories.length - 1];
  const [low, high] = extremes(values);
  const [least, most] = extremes([low, high, column.low, column.high].filter(Number.isFinite));
  const room = high > low ? (high - low) / 2 : Infinity;
  const [bottom, top] = [Math.max(low - room, least) || least, Math.min(high + room, most) || most];
  const step = roundStep((top - bottom || Math.abs(top) || 1) / 20);
  const ends = [
    Math.floor(bottom / step),
    Math.max(Math.ceil(top / step), Math.floor(bottom / step) + 1),
  ];
  return ends.map((count) => Number((count * step).toPrecision(12)));
}

// `series` has the `readings`, and is told when they have `changed`.
function strip(line, series, channel) {
  const column = columnAt(channel);
  const name = title(column.name);
  const categories = column.categories.length;
  const target = model.horizon && model.targets.find((each) => each.name === column.name);
  const valueAt = (tick) => series.readings[tick * model.channels + channel];
  const set = (tick, value) => (series.readings[tick * model.channels + channel] = value);
  let bottom;
  let top;
  let isDragged = false;

  const margin = categories ? 0.5 / categories : 0.1;
  const y = (value) =>
    HEIGHT * (1 - margin - ((1 - 2 * margin) * (value - bottom)) / (top - bottom || 1));
  const nearest = (value) => tidy(clamp(value, bottom, top), column, top - bottom);

  function stroke(from, to) {
    const [start, end] = [from, to].map(([across]) => line.tickAt(across));
    for (const tick of range(Math.abs(end - start) + 1, Math.min(start, end))) {
      const [, down] = blend(from, to, start === end ? 1 : (tick - start) / (end - start));
      if (tick >= line.first && tick <= line.last) {
        set(tick, nearest(top - ((top - bottom) * (down - margin)) / (1 - 2 * margin)));
      }
    }
    isDragged = true;
    series.changed();
  }

  // A stream is watched at the cursor alone, and any other model's window is worth reading whole.
  const count = IS_WATCHED ? 1 : Math.min(model.window, MOST_WINDOW_FIELDS);
  const tickOf = (place) => line.now - count + 1 + place;
  const fields = range(count).map((place) =>
    readingField(column, (value) => {
      if (value !== undefined) set(tickOf(place), value);
      series.changed();
    }),
  );
  const age = (place) =>
    element(
      "span",
      { ariaHidden: true },
      place === count - 1 ? "now" : `${count - 1 - place} back`,
    );
  const remark = element("p", { className: "remark" });

  const isMain = model.channels <= 2 || (target && !IS_WATCHED);
  let height = isMain ? TALL_PIXELS : SHORT_PIXELS;
  if (categories) height = CATEGORY_PIXELS * clamp(categories, 3, MOST_NAMED_CATEGORIES);
  const heading = [
    ...(target && !IS_WATCHED ? [key("held", "forecast")] : []),
    ...(count === 1 ? [fields[0].control] : []),
  ];
  const { frame, plot, draw } = lane(line, name, { height, stroke, heading });
  if (count > 1) {
    frame.append(
      element(
        "div",
        { className: "window-fields" },
        ...fields.map(({ control }, place) => element("label", {}, age(place), control)),
      ),
    );
  }
  frame.append(remark);
  plot.classList.add("editable");
  plot.addEventListener("dragged", () => (isDragged = false));
  plot.addEventListener("keydown", (event) => {
    const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    const step = Math.max(categories ? 1 : (top - bottom) / KEY_STEPS, column.isWhole ? 1 : 0);
    const value = Number.isNaN(valueAt(line.now))
      ? middleOf(column)
      : valueAt(line.now) + direction * step;
    set(
      line.now,
      categories || model.takesIntegers
        ? clamp(Math.round(value), column.low, column.high)
        : tidy(value, column, top - bottom),
    );
    series.changed();
  });

  function showFields(anew) {
    fields.forEach(({ control, show }, place) => {
      const tick = tickOf(place);
      control.disabled = tick < 0;
      control.ariaLabel = `${name}, ${line.clock.inWords(tick)}`;
      show(valueAt(tick) ?? NaN, anew);
    });
    if (!isDragged) {
      // a line that comes or goes would move the strips under the pointer
      remark.textContent =
        range(count)
          .map((place) => rangeRemark(valueAt(tickOf(place)), column))
          .findLast((text) => text) ?? "";
    }
  }

  function show(result, anew) {
    const ticks = line.ticks();
    const forecast = target && result ? valuesOf(target, result.outputs) : [];
    if (!isDragged) [bottom, top] = stripEnds([...ticks.map(valueAt), ...forecast], column);
    const point = (tick) => [tick, y(valueAt(tick))];
    const ahead = forecast.map((value, step) => [line.now + 1 + step, y(value)]);
    const [past, later] = [
      ticks.filter((tick) => tick <= line.now),
      ticks.filter((tick) => tick >= line.now),
    ];
    const shapes = [
      curve(line, IS_WATCHED ? "readings" : "truths", later.map(point)),
      curve(line, "readings", past.map(point)),
      curve(line, "answers", [point(line.now), ...ahead]),
    ];
    if (ticks.length <= MOST_DOTTED_TICKS) {
      shapes.push(dots(line, "readings", past.map(point)), dots(line, "answers", ahead));
    }
    const marked =
      categories && categories <= MOST_NAMED_CATEGORIES ? range(categories) : [bottom, top];
    draw(
      shapes,
      marked.map((value) => [y(value), readingInWords(value, column)]),
      readingInWords(valueAt(line.now), column),
    );
    showFields(anew);
  }
  return { frame, show };
}

// Too many columns for a strip each, as the lines of one picture.
function heatStrip(line, series) {
  const canvas = element("canvas");
  const { low, high } = columnAt(0);
  const { frame, plot, draw } = lane(line, counted(model.channels, "input"), { height: 140 });
  plot.prepend(canvas);
  function show() {
    const ticks = line.ticks();
    paintHeat(canvas, ticks.length, model.channels, (at, channel) => {
      const column = model.columns[channel] ?? { low, high };
      return (
        (series.readings[ticks[at] * model.channels + channel] - column.low) /
        (column.high - column.low)
      );
    });
    draw(
      [],
      [
        [5, grouped(model.channels)],
        [95, "1"],
      ],
      "inputs",
    );
  }
  return { frame, show };
}
