// The playground's inputs. Each kind edits `readings` in place, calls `changed`, and gives back
// a function that shows the readings anew. Users' names only ever become text nodes.

const PAPER = [240, 243, 247], INK = [27, 36, 48], BLUE = [37, 99, 201];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A column of a file with no header has only a number.
function title(name) {
  return /^\d+$/.test(name) ? `column ${name}` : name;
}

function spell(number) {
  if (Number.isNaN(number)) return "missing";
  return String(Math.abs(number) >= 1e4 ? Math.round(number) : Number(number.toPrecision(5)));
}

// Calls `touch(places, starts)` along a drag. A place is [across, down], each from 0 to 1.
function onDrag(canvas, touch) {
  let last;
  const place = (event) => {
    const box = canvas.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]
      .map((share) => Math.min(Math.max(share, 0), 0.9999));
  };
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    touch([(last = place(event))], true);
  };
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    const [from, to] = [last, (last = place(event))];
    const between = (step) => from.map((start, axis) => start + (to[axis] - start) * step / 64);
    touch(Array.from({ length: 64 }, (_, step) => between(step + 1)), false);
  };
}

// A grid of pixels. `show` takes readings, which run from `paper` to `ink`.
function picture([rows, columns, channels], [paper, ink], colour = INK, side = 224) {
  const canvas = element("canvas", { width: columns, height: rows });
  const frame = element("div", { className: columns <= 16 ? "picture ruled" : "picture" }, canvas);
  const cell = Math.max(Math.round(side / Math.max(rows, columns)), 1);
  frame.style.cssText = `width: ${cell * columns}px; --rows: ${rows}; --columns: ${columns}`;
  function show(values) {
    const pixels = new ImageData(columns, rows);
    pixels.data.forEach((_, at) => {
      const part = at % 4, value = values[(at >> 2) * channels + (channels === 3 ? part : 0)];
      const share = (value - paper) / (ink - paper) || 0;
      pixels.data[at] = part === 3 ? 255
        : channels === 3 ? 255 * (paper > ink ? 1 - share : share)
        : PAPER[part] + share * (colour[part] - PAPER[part]);
    });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
  }
  return { frame, canvas, show };
}

function pixelControls(model, readings, changed, parent) {
  const [rows, columns, channels] = model.image, [paper, ink] = model.paperAndInk;
  const { frame, canvas, show } = picture(model.image, model.paperAndInk);
  const brush = Math.ceil(columns / 16);
  let paint;
  onDrag(canvas, (places, starts) => {
    for (const [across, down] of places) {
      const top = Math.floor(down * rows), left = Math.floor(across * columns);
      const old = readings[(top * columns + left) * channels];
      if (starts) paint = Math.abs(old - ink) < Math.abs(old - paper) ? paper : ink;
      for (let row = top; row < Math.min(top + brush, rows); row++) {
        const end = row * columns + Math.min(left + brush, columns);
        readings.fill(paint, (row * columns + left) * channels, end * channels);
      }
    }
    changed();
  });
  parent.append(frame);
  return () => show(readings);
}

function sliderControls(model, readings, changed, parent) {
  const refreshers = model.features.map(({ name, low, high, exponent, categories }, index) => {
    const control = categories.length
      ? element("select", {}, ...categories.map((text, code) => new Option(text, code)))
      : element("input", { type: "range", min: low, max: high, step: exponent ? "any" : 1 });
    const shown = categories.length ? [] : [element("span")];
    control.oninput = () => {
      readings[index] = Number(control.value);
      changed();
    };
    parent.append(element("label", { className: "row" }, element("span", {}, title(name)), control, ...shown));
    return () => {
      control.value = readings[index];
      shown.forEach((text) => (text.textContent = spell(readings[index])));
    };
  });
  return () => refreshers.forEach((refresh) => refresh());
}

// One strip for each column of a series: its window, and then its forecast if it has one.
function windowControls(model, readings, changed, parent) {
  const channels = model.features.length, ticks = model.window + model.horizon;
  const [width, height] = [920, channels > 2 ? 90 : 360 / channels];
  const refreshers = model.features.map(({ name, low, high, exponent }, channel) => {
    const canvas = element("canvas", { className: "strip", width, height });
    const span = 1.2 * (high - low) || 1, top = (high + low + span) / 2;
    const target = model.horizon && model.targets.find((each) => each.name === name);
    onDrag(canvas, (places) => {
      for (const [across, down] of places) {
        const tick = Math.floor(across * ticks), value = Math.min(Math.max(top - down * span, low), high);
        if (tick < model.window) readings[tick * channels + channel] = exponent ? value : Math.round(value);
      }
      changed();
    });
    const heading = `${title(name)}, from ${spell(low)} to ${spell(high)}`;
    parent.append(element("div", { className: "caption" }, heading), canvas);
    const pen = canvas.getContext("2d");
    function line(values, start, colour) {
      const points = values.map((value, tick) =>
        [(start + tick + 0.5) / ticks * width, (top - value) / span * height]);
      Object.assign(pen, { strokeStyle: `rgb(${colour})`, fillStyle: `rgb(${colour})`, lineWidth: 3 });
      pen.beginPath();
      points.forEach((point) => pen.lineTo(...point));
      pen.stroke();
      for (const point of ticks <= 64 ? points : []) {
        pen.beginPath();
        pen.arc(...point, 6, 0, 2 * Math.PI);
        pen.fill();
      }
    }
    return (outputs) => {
      const past = Array.from({ length: model.window }, (_, tick) => readings[tick * channels + channel]);
      pen.clearRect(0, 0, width, height);
      if (target) line([past.at(-1), ...valuesOf(target, outputs)], model.window - 1, BLUE);
      line(past, 0, INK);
    };
  });
  return (outputs) => refreshers.forEach((refresh) => refresh(outputs));
}
