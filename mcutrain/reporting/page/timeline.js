// Lanes that share one axis of ticks, and one cursor: the moment whose answer is shown.

const WIDTH = 1000;
const HEIGHT = 100; // of a lane's own coordinates
const RULER_MARKS = 5;
const CURSOR_HINT =
  "Click, or press Left and Right, to see the answer at a moment. The shaded part is the model's window.";

// A round number, of 1, 2 or 5 times a power of ten, that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

// `moved` is called when the user moves the cursor. `clock` gives a tick's `time` and a time's
// `tick`, the `unit` and the `finest` step of those times, the `windowTicks` that the model sees,
// and a tick `inWords`.
function timeline(clock, moved) {
  const line = { now: 0, first: 0, last: 0, left: 0, right: 1, clock };
  let extent, pageLength;

  // The cursor stays within `first` and `last`. The axis may reach further, and is shown a page at
  // a time.
  line.span = (first, last, [left, right], longest) => {
    Object.assign(line, { first, last });
    [extent, pageLength] = [[left, right], Math.min(longest, right - left)];
    [line.left, line.right] = [left, left + pageLength];
  };

  line.place = (tick) => {
    line.now = clamp(tick, line.first, line.last);
    if (line.now > line.left && line.now + model.horizon < line.right) return;
    line.left = clamp(line.now - pageLength / 2, extent[0], extent[1] - pageLength);
    line.right = line.left + pageLength;
  };

  line.moveTo = (tick) => {
    line.place(tick);
    moved();
  };

  line.x = (tick) => (WIDTH * (tick - line.left)) / (line.right - line.left);
  line.tickAt = (share) => Math.round(line.left + share * (line.right - line.left));
  line.ticks = () => {
    const [start, end] = [
      Math.max(Math.ceil(line.left), line.first),
      Math.min(Math.floor(line.right), line.last),
    ];
    return range(end + 1 - start, start);
  };
  line.isPaged = () => pageLength < extent[1] - extent[0];
  line.turnPage = (pages) => line.moveTo(line.tickAt(0.5 + pages));
  return line;
}

// A line through [tick, y] points, broken wherever y is missing.
function curve(line, className, points) {
  const steps = points.map(([tick, y], at) => {
    if (Number.isNaN(y)) return "";
    const goesOn = at > 0 && !Number.isNaN(points[at - 1][1]);
    return `${goesOn ? "L" : "M"}${line.x(tick).toFixed(1)} ${y.toFixed(1)}${goesOn ? "" : "h0"}`;
  });
  return shape("path", { class: className, d: steps.join("") });
}

function dots(line, className, points) {
  return curve(
    line,
    `dots ${className}`,
    points.flatMap((point) => [point, [0, NaN]]),
  );
}

// A plot with a heading. `stroke` makes it one to draw on; otherwise a drag moves the cursor.
function lane(line, name, { height, stroke, heading = [] }) {
  const drawing = shape("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  });
  const plot = element(
    "div",
    { className: "plot", tabIndex: 0, role: "slider", ariaLabel: name },
    drawing,
  );
  const axis = element("div", { className: "axis", ariaHidden: true });
  const frame = element(
    "div",
    { className: "lane" },
    element("div", { className: "heading" }, element("b", {}, name), ...heading),
    axis,
    plot,
  );
  plot.style.height = `${height}px`;
  plot.setAttribute("aria-describedby", "hint");

  const point = ([across]) => line.moveTo(line.tickAt(across));
  onDrag(plot, { tap: point, stroke: stroke ?? ((_, to) => point(to)) });
  plot.addEventListener("keydown", (event) => {
    const leap = Math.max(Math.round((line.right - line.left) / 10), 1);
    const moves = {
      ArrowLeft: -1,
      ArrowRight: 1,
      PageUp: -leap,
      PageDown: leap,
      Home: -Infinity,
      End: Infinity,
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    line.moveTo(line.now + moves[event.key]);
  });

  // `labels` are [y, text] for the axis, and `atCursor` is what a screen reader says of the lane
  // now.
  function draw(shapes, labels, atCursor) {
    const [start, now] = [line.x(line.now - line.clock.windowTicks), line.x(line.now)];
    const seen = shape("rect", { class: "window", x: start, width: now - start, height: HEIGHT });
    drawing.replaceChildren(
      seen,
      ...shapes,
      shape("path", { class: "now", d: `M${now} 0V${HEIGHT}` }),
    );
    axis.replaceChildren(
      ...labels.map(([y, text]) => element("span", { style: `top: ${y}%`, title: text }, text)),
    );
    Object.assign(plot, {
      ariaValueMin: line.first,
      ariaValueMax: line.last,
      ariaValueNow: line.now,
    });
    plot.ariaValueText = `${line.clock.inWords(line.now)}: ${atCursor}`;
  }
  return { frame, plot, draw };
}

// Round times `below` a lane's plot, and buttons to page through a long stream.
function ruler(line, below) {
  const marks = element("div", { className: "marks", ariaHidden: true });
  const pages = element(
    "div",
    { className: "pages" },
    button("Earlier", () => line.turnPage(-1)),
    button("Later", () => line.turnPage(1)),
  );
  function draw() {
    const { time, tick, unit, finest } = line.clock;
    const [start, end] = [time(line.left), time(line.right)];
    const step = roundStep(Math.max((end - start) / RULER_MARKS, finest));
    const times = range(
      Math.floor(end / step) - Math.ceil(start / step) + 1,
      Math.ceil(start / step),
    ).map((count) => count * step);
    marks.replaceChildren(
      ...times
        .filter((each) => each >= 0)
        .map((each) =>
          element(
            "span",
            { style: `left: ${(100 * line.x(tick(each))) / WIDTH}%` },
            grouped(each) + unit,
          ),
        ),
    );
    pages.hidden = !line.isPaged();
  }
  below.frame.querySelector(".plot").after(element("div", { className: "ruler" }, marks, pages));
  return { draw };
}
