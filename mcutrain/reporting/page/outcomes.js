// What a stream brings over time: lanes for its classes, its alarms or its estimate, and a list of
// its events.

const MOST_CLASS_ROWS = 12;
const CLASS_ROW_PIXELS = 20;
const MOST_LISTED = 500;

// The stretches of `ticks` over which `valueAt` stays the same number, and is not negative or
// missing.
function stretchesOf(ticks, valueAt) {
  const stretches = [];
  for (const tick of ticks) {
    const [value, latest] = [valueAt(tick), stretches.at(-1)];
    if (latest?.value === value && latest.last === tick - 1) latest.last = tick;
    else if (value >= 0) stretches.push({ value, first: tick, last: tick });
  }
  return stretches;
}

function key(className, name) {
  return element("span", { className: `key ${className}` }, name);
}

// A row for each class, with the true class as a wide band, the model's as a line, and events as
// dots.
function classLane(line) {
  const [steady, event] = CLASS_EXTRAS.map(extraNamed);
  const keys = {
    truth: key("truth", "true class"),
    held: key("held", steady ? "steady" : "best class"),
    event: key("event", "event"),
  };
  keys.event.hidden = !event;
  const height = CLASS_ROW_PIXELS * Math.min(model.classes.length, MOST_CLASS_ROWS);
  const { frame, draw } = lane(line, event ? "Events" : "Classes", {
    height,
    heading: Object.values(keys),
  });

  function show(trace, truthAt) {
    const ticks = line.ticks();
    const heldAt = (tick) => {
      if (steady) return trace.value(steady, tick);
      const result = trace.at(tick);
      return result && !isBackground(result) ? result.decision : NaN;
    };
    const bands = {
      truth: stretchesOf(ticks, (tick) => model.classes.indexOf(truthAt(tick))),
      held: stretchesOf(ticks, heldAt),
    };
    const events = event ? ticks.filter((tick) => trace.value(event, tick) >= 0) : [];
    let rows = range(model.classes.length);
    if (rows.length > MOST_CLASS_ROWS) {
      const met = [
        ...events.map((tick) => trace.value(event, tick)),
        ...Object.values(bands)
          .flat()
          .map(({ value }) => value),
      ];
      rows = [...new Set([...met, ...rows])].slice(0, MOST_CLASS_ROWS).sort((a, b) => a - b);
    }
    const y = (index) =>
      rows.includes(index) ? (HEIGHT * (rows.indexOf(index) + 0.5)) / rows.length : NaN;
    const shapes = Object.entries(bands).map(([name, stretches]) =>
      curve(
        line,
        `band ${name}`,
        stretches.flatMap(({ value, first, last }) => [
          [first - 0.5, y(value)],
          [last + 0.5, y(value)],
          [last, NaN],
        ]),
      ),
    );
    shapes.push(
      dots(
        line,
        "event",
        events.map((tick) => [tick, y(trace.value(event, tick))]),
      ),
    );
    keys.truth.hidden = !bands.truth.length;
    draw(
      shapes,
      rows.map((index) => [y(index), model.classes[index]]),
      model.classes[heldAt(line.now)] ?? "no class",
    );
  }
  return { frame, show };
}

function alarmLane(line) {
  const [score, flag] = ["anomaly_score", "anomaly"].map(extraNamed);
  const { limit, highest } = model.alarm;
  const heading = [key("held", "score"), key("limit", "limit"), key("alarm", "alarm")];
  const { frame, draw } = lane(line, "Alarms", { height: 110, heading });

  function show(trace) {
    const ticks = line.ticks();
    const scores = ticks.map((tick) => trace.value(score, tick));
    const peak = extremes(scores)[1];
    const top = clamp(Math.ceil(peak), 2 * limit, highest);
    const y = (value) => HEIGHT * (0.94 - (0.88 * Math.min(value, top)) / top);
    const alarms = stretchesOf(ticks, (tick) => trace.value(flag, tick) || NaN).map(
      ({ first, last }) =>
        shape("rect", {
          class: "alarm",
          x: line.x(first - 0.5),
          width: line.x(last + 1) - line.x(first),
          height: HEIGHT,
        }),
    );
    const shapes = [
      ...alarms,
      shape("path", { class: "limit", d: `M0 ${y(limit)}H${WIDTH}` }),
      curve(
        line,
        "answers",
        ticks.map((tick, at) => [tick, y(scores[at])]),
      ),
    ];
    const labels = [
      [y(0), "0"],
      [y(limit), `limit ${limit}`],
      [y(top), peak > top ? `${top}+` : `${top}`],
    ];
    draw(shapes, labels, `score ${spell(trace.value(score, line.now), 3)}`);
  }
  return { frame, show };
}

// The first output of a model that estimates a quantity.
function estimateLane(line) {
  const [target] = model.targets;
  const trueKey = key("truth", "true");
  const { frame, draw } = lane(line, title(target.name), {
    height: 90,
    heading: [key("held", "answer"), trueKey],
  });

  function show(trace, truthAt) {
    const ticks = line.ticks();
    const [answers, truths] = [
      ticks.map((tick) => trace.value(target, tick)),
      ticks.map((tick) => truthAt(tick)?.[0] ?? NaN),
    ];
    const [low, high] = extremes([...answers, ...truths]);
    const y = (value) => HEIGHT * (0.9 - (0.8 * (value - low)) / (high - low || 1));
    const lineOf = (className, values) =>
      curve(
        line,
        className,
        ticks.map((tick, at) => [tick, y(values[at])]),
      );
    const labels = [...new Set([low, high])]
      .filter(Number.isFinite)
      .map((end) => [y(end), spell(end, 4)]);
    trueKey.hidden = truths.every(Number.isNaN);
    draw(
      [lineOf("truths", truths), lineOf("answers", answers)],
      labels,
      spell(trace.value(target, line.now)),
    );
  }
  return { frame, show };
}

function outcomeLanes(line) {
  const lanes = [];
  if (model.classes.length) lanes.push(classLane(line));
  if (extraNamed("anomaly")) lanes.push(alarmLane(line));
  if (!lanes.length && !model.horizon) lanes.push(estimateLane(line));
  return lanes;
}

// Every event and every stretch of alarm, in the order in which they came.
function happeningsOf(trace) {
  const [event, flag] = ["event", "anomaly"].map(extraNamed);
  const ticks = range(trace.length);
  const events = ticks
    .filter((tick) => event && trace.value(event, tick) >= 0)
    .map((tick) => ({
      name: model.classes[trace.value(event, tick)],
      first: tick,
      last: tick,
      className: "event",
    }));
  const alarms = stretchesOf(flag ? ticks : [], (tick) => trace.value(flag, tick) || NaN).map(
    (stretch) => ({ ...stretch, name: "alarm", className: "alarm" }),
  );
  return [...events, ...alarms].sort((a, b) => a.first - b.first);
}

// Each happening is a button that takes the cursor there.
function listHappenings(line, happenings) {
  const kinds = [
    ["event", "event"],
    ["anomaly", "alarm"],
  ].filter(([extra]) => extraNamed(extra));
  const counts = kinds.map(([, kind]) =>
    counted(happenings.filter(({ className }) => className === kind).length, kind),
  );
  const items = happenings.slice(0, MOST_LISTED).map(({ name, first, last, className }) => {
    const [start, end] = [first, last].map(line.clock.inShort);
    const when = first === last ? `at ${start}` : `from ${start} to ${end}`;
    return element(
      "li",
      {},
      element(
        "button",
        { className, onclick: () => line.moveTo(first) },
        element("b", {}, name),
        ` ${when}`,
      ),
    );
  });
  const cut =
    items.length < happenings.length ? `, of which these are the first ${MOST_LISTED}` : "";
  const parts = [
    element("h3", {}, counts.join(" and ") + cut),
    element("ul", { className: "happenings" }, ...items),
  ];
  byId("listing").replaceChildren(...(kinds.length ? parts : []));
}
