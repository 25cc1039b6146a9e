// The playground of a model that is pushed one reading at a time, as on a device.

const MOST_STRIPS = 32;
const PAGE_WINDOWS = 8;
const SHORTEST_PAGE = 600;
const STRIP_HINT = "Drag along a strip to redraw it, or press Up and Down.";

const READING_CLOCK = {
  time: (tick) => tick + 1,
  tick: (time) => time - 1,
  unit: "",
  finest: 1,
  windowTicks: model.window - 0.5,
  inShort: (tick) => grouped(tick + 1),
  inWords: (tick) => `reading ${grouped(tick + 1)}`,
};

function playground(parent, edited) {
  const line = timeline(READING_CLOCK, () => update(true));
  const series = { readings: null, changed };
  let trace, truths, isEdited;

  const outcomes = outcomeLanes(line);
  const hasStrips = model.channels <= Math.min(model.columns.length, MOST_STRIPS);
  const strips = hasStrips
    ? range(model.channels).map((channel) => strip(line, series, channel))
    : [heatStrip(line, series)];
  const isForecast = (channel) =>
    model.horizon && model.targets.some(({ name }) => name === columnAt(channel).name);
  const ordered = [
    ...strips.filter((_, at) => isForecast(at)),
    ...strips.filter((_, at) => !isForecast(at)),
  ];
  const now = element("input", {
    type: "number",
    min: 1,
    oninput: () => now.value && line.moveTo(Math.round(now.value) - 1),
  });
  const total = element("span");
  const lanes = [...outcomes, ...ordered];
  const rulers = [...new Set([outcomes.at(-1) ?? lanes[0], lanes.at(-1)])].map((below) =>
    ruler(line, below),
  );
  parent.append(
    element("p", { className: "moment" }, element("label", {}, "Answer at reading ", now), total),
    ...lanes.map(({ frame }) => frame),
  );

  // What a forecast should have said is in the readings that follow.
  function truthAt(tick) {
    if (isEdited) return null;
    if (!model.horizon) return truths?.[tick];
    if (tick === line.last) return null;
    return model.targets.flatMap(({ name }) =>
      range(model.horizon, tick + 1).map(
        (later) => series.readings[later * model.channels + inputNames.indexOf(name)],
      ),
    );
  }

  // The label that fills most of the window. An event often comes just after its gesture's labels
  // end.
  function windowLabel() {
    const labels = Map.groupBy(range(model.window, line.now + 1 - model.window), truthAt);
    return [...labels].find(([, ticks]) => 2 * ticks.length > model.window)?.[0];
  }

  function update(anew) {
    const result = trace.at(line.now);
    for (const each of outcomes) each.show(trace, truthAt);
    for (const each of strips) each.show(result, anew);
    for (const each of rulers) each.draw();
    if (document.activeElement !== now) now.value = line.now + 1;
    if (complainsOfAField()) return;
    if (series.readings.every(Number.isNaN)) {
      return showNoAnswer("Paste some readings below, or drop a CSV file.");
    }
    const when = `At ${line.clock.inWords(line.now)}`;
    if (result) {
      return showAnswer(result, model.classes.length ? windowLabel() : truthAt(line.now), when);
    }
    showNoAnswer(
      `${when} the model is not ready. It needs ${counted(model.window, "real reading")} first.`,
    );
  }

  function pushAll() {
    trace = push(series.readings);
    const happenings = happeningsOf(trace);
    listHappenings(line, happenings);
    return happenings;
  }

  function changed() {
    isEdited = true;
    edited();
    pushAll();
    update(false);
  }

  function load(example) {
    [series.readings, truths, isEdited] = [asReadings(example.readings), example.truth, false];
    const [first] = pushAll();
    const last = trace.length - 1;
    line.span(
      0,
      last,
      [-0.5, last + model.horizon + 0.5],
      Math.max(PAGE_WINDOWS * model.window, SHORTEST_PAGE) + 2 * model.horizon,
    );
    line.place(first?.first ?? example.now ?? last);
    now.max = trace.length;
    total.textContent = ` of ${grouped(trace.length)}`;
    update(true);
  }

  const length =
    model.horizon && !outcomes.length
      ? model.window
      : Math.max(2 * model.window, SHORTEST_PAGE / 3);
  const filled = (valueOf) => range(length * model.channels).map((at) => valueOf(columnAt(at)));
  const blank = { readings: filled(() => null) };
  const middles = { readings: filled(middleOf), place: "The middle of each column's range" };
  const hint = hasStrips ? `${CURSOR_HINT} ${STRIP_HINT}` : CURSOR_HINT;
  return {
    load,
    blank,
    start: hasStrips && !IS_WATCHED ? middles : blank,
    read: pastedSeries,
    hint,
  };
}
