// Arrays of numbers as pictures.

const PAPER = [240, 243, 247];
const INK = [27, 36, 48];
const HEAT = [
  [0, 0, 4],
  [81, 18, 124],
  [183, 55, 121],
  [252, 137, 97],
  [252, 253, 191],
]; // as in the figures
const MOST_RULED_SIDE = 16;
const LEAST_SIDE_SHARE = 0.5; // a thin picture, such as a spectrogram, is stretched to this

function blend(from, to, share) {
  return from.map((part, index) => part + clamp(share, 0, 1) * (to[index] - part));
}

function paint(canvas, width, height, colourAt) {
  const pixels = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) {
    pixels.data.set([...colourAt(Math.floor(at / width), at % width), 255], 4 * at);
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(pixels, 0, 0);
}

// A grid of pixels. `shades` are the readings that are drawn lightest and darkest.
function picture(
  { shape: [rows, columns, channels], shades: [light, dark], isPhotograph },
  side = 252,
) {
  const canvas = element("canvas", { className: isPhotograph ? "" : "glyphs" });
  const frame = element(
    "div",
    { className: Math.max(rows, columns) <= MOST_RULED_SIDE ? "picture ruled" : "picture" },
    canvas,
  );
  const cell = Math.max(Math.round(side / Math.max(rows, columns)), 1);
  const [width, height] = [columns, rows].map((count) =>
    Math.max(cell * count, LEAST_SIDE_SHARE * side),
  );
  frame.style.cssText = `width: ${width}px; aspect-ratio: ${width / height}; --rows: ${rows}; --columns: ${columns}`;
  const [low, high] = extremes([light, dark]);

  function show(values) {
    paint(canvas, columns, rows, (row, column) => {
      const at = (row * columns + column) * channels;
      if (channels === 3) {
        return range(3, at).map((index) => (255 * (values[index] - low)) / (high - low));
      }
      return blend(PAPER, INK, (values[at] - light) / (dark - light) || 0);
    });
  }
  return { frame, show };
}

// Shares from 0 to 1, dark to bright, with line 0 at the bottom.
function paintHeat(canvas, width, height, shareAt) {
  paint(canvas, width, height, (row, column) => {
    const place = clamp(shareAt(column, height - 1 - row) || 0, 0, 1) * (HEAT.length - 1);
    const below = Math.min(Math.floor(place), HEAT.length - 2);
    return blend(HEAT[below], HEAT[below + 1], place - below);
  });
}
