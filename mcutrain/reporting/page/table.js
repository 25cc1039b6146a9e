// The playground of a model that takes a row: a field and a slider for each column.

const MOST_FIELDS = 256;
const MOST_FIELDS_IN_ONE_COLUMN = 24;

function columnRow(column, changed) {
  const field = readingField(column, changed);
  field.control.ariaLabel = title(column.name);
  const row = element(
    "div",
    { className: "field" },
    element("label", {}, element("span", {}, title(column.name)), field.control),
  );
  if (column.categories.length) return { row, show: field.show };

  const slider = element("input", {
    type: "range",
    step: column.isWhole ? 1 : "any",
    ariaLabel: `Slide ${title(column.name)}`,
  });
  const remark = element("p", { className: "remark" });
  slider.oninput = () => changed(tidy(slider.valueAsNumber, column));
  // A browser's own slider jumps to a finger that only means to scroll, so the pointer goes to a
  // frame.
  const track = element("div", { className: "track" }, slider);
  function slideTo([across]) {
    slider.focus({ preventScroll: true });
    const [low, high] = [Number(slider.min), Number(slider.max)];
    changed(tidy(low + across * (high - low), column));
  }
  onDrag(track, { tap: slideTo, stroke: (_, to) => slideTo(to) });
  row.append(track, remark);

  function show(value, anew) {
    field.show(value, anew);
    remark.textContent = rangeRemark(value, column);
    if (document.activeElement !== slider || anew) {
      // its ends must not move under a finger
      const [low, high] = extremes([column.low, column.high, value]);
      Object.assign(slider, { min: column.isWhole ? Math.floor(low) : low, max: high });
    }
    slider.value = Number.isNaN(value) ? middleOf(column) : value;
  }
  return { row, show };
}

// Too many inputs to type are pasted, and shown as a line.
function valuesLine() {
  const line = shape("svg", {
    viewBox: `0 0 ${model.inputs} 100`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  });
  const caption = element("p", { className: "caption" });
  function show(readings) {
    const present = range(model.inputs).filter((at) => !Number.isNaN(readings[at]));
    const [low, high] = extremes(readings);
    const points = present.map(
      (at) => `${at + 0.5},${95 - (90 * (readings[at] - low)) / (high - low || 1)}`,
    );
    line.replaceChildren(shape("polyline", { class: "readings", points: points.join(" ") }));
    caption.textContent = present.length
      ? `${counted(model.inputs, "input")}, from ${spell(low)} to ${spell(high)}`
      : "";
  }
  return { parts: [element("div", { className: "plot" }, line), caption], show };
}

function playground(parent, edited) {
  let readings, truth;
  const hasFields = model.inputs <= MOST_FIELDS;
  const line = hasFields ? null : valuesLine();
  const rows = range(hasFields ? model.inputs : 0).map((at) =>
    columnRow(columnAt(at), (value) => {
      if (value !== undefined) readings[at] = value;
      truth = null;
      edited();
      update();
    }),
  );
  const className = rows.length > MOST_FIELDS_IN_ONE_COLUMN ? "fields many" : "fields";
  parent.append(...(line?.parts ?? [element("div", { className }, ...rows.map(({ row }) => row))]));

  function update(anew = false) {
    rows.forEach(({ show }, at) => show(readings[at], anew));
    line?.show(readings);
    if (complainsOfAField()) return;
    if (readings.every(Number.isNaN)) {
      return showNoAnswer(hasFields ? "Type or paste a row." : "Paste a row.");
    }
    showAnswer(run(readings), truth);
  }

  function load(example) {
    [readings, truth] = [asReadings(example.readings), example.truth];
    update(true);
  }

  const blank = { readings: Array(model.inputs).fill(null) };
  const middles = {
    readings: range(model.inputs).map(columnAt).map(middleOf),
    place: "The middle of each column's range",
  };
  const hint = hasFields
    ? "Type any value, or paste a whole row into a field. An empty field is a missing reading."
    : "";
  return { load, blank, start: hasFields ? middles : blank, read: pastedRows, hint };
}
