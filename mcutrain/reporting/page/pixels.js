// The playground of a model that takes a picture: a grid to draw on, by pointer or by keys.

const COLUMNS_PER_BRUSH = 16; // a wider picture gets a wider brush, as a digit's strokes are
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function toolChoice() {
  const radios = ["Draw", "Erase"].map((value, index) =>
    element("input", { type: "radio", name: "tool", value, checked: !index }),
  );
  const labels = radios.map((radio) => element("label", {}, radio, radio.value));
  return {
    frame: element("div", { className: "tools", role: "radiogroup", ariaLabel: "Tool" }, ...labels),
    pen: radios[0],
  };
}

function playground(parent, edited) {
  const {
    shape: [rows, columns, channels],
    paper,
    ink,
  } = model.image;
  const brush = Math.ceil(columns / COLUMNS_PER_BRUSH);
  const { frame, show } = picture(model.image);
  const tools = toolChoice();
  const cursor = element("div", { className: "cursor" });
  const position = element("p", { className: "unseen", role: "status", id: "pixel" });
  let readings;
  let truth;
  let [row, column] = [0, 0];

  function update() {
    show(readings);
    if (readings.every((value) => value === paper)) {
      return showNoAnswer("The grid is empty. Draw something.");
    }
    showAnswer(run(readings), truth);
  }

  function changed() {
    truth = null;
    edited();
    update();
  }

  function dab(centreRow, centreColumn, value) {
    const [top, left] = [centreRow, centreColumn].map((centre) => centre - Math.floor(brush / 2));
    for (const line of range(brush, top).filter((each) => each >= 0 && each < rows)) {
      const [start, end] = [left, left + brush].map(
        (edge) => (line * columns + clamp(edge, 0, columns)) * channels,
      );
      readings.fill(value, start, end);
    }
  }

  function stroke(from, to) {
    const steps = 2 * Math.max(rows, columns);
    for (const step of range(steps + 1)) {
      const [across, down] = blend(from, to, step / steps);
      dab(Math.floor(down * rows), Math.floor(across * columns), tools.pen.checked ? ink : paper);
    }
    changed();
  }

  function isInked() {
    const value = readings[(row * columns + column) * channels];
    return Math.abs(value - ink) < Math.abs(value - paper);
  }

  function showCursor() {
    cursor.style.cssText = `--row: ${row}; --column: ${column}`;
    position.textContent = `Row ${row + 1}, column ${column + 1}: ${isInked() ? "ink" : "blank"}`;
  }

  frame.onkeydown = (event) => {
    if (event.key in ARROWS) {
      row = clamp(row + ARROWS[event.key][0], 0, rows - 1);
      column = clamp(column + ARROWS[event.key][1], 0, columns - 1);
    } else if (event.key === " " || event.key === "Enter") {
      dab(row, column, isInked() ? paper : ink);
      changed();
    } else {
      return;
    }
    event.preventDefault();
    showCursor();
  };
  Object.assign(frame, {
    tabIndex: 0,
    role: "application",
    ariaLabel: `Drawing grid, ${rows} rows by ${columns} columns`,
    onfocus: showCursor,
  });
  frame.setAttribute("aria-describedby", "hint");
  frame.append(cursor);
  onDrag(frame, { stroke });
  parent.append(frame, tools.frame, position);

  function load(example) {
    [readings, truth] = [asReadings(example.readings), example.truth];
    update();
  }

  const blank = { readings: Array(model.inputs).fill(paper) };
  const hint = "Drag to draw. On the keyboard, the arrows move and Space turns a pixel on or off.";
  return { load, blank, start: blank, read: pastedRows, hint };
}
