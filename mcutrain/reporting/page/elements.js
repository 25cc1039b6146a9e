// Making elements, and spelling numbers. Users' names only ever become text nodes.

const SHOWN_DIGITS = 7; // all that a device's float has

// What is wrong with the user's input, as a sentence to show.
class Complaint extends Error {}

function byId(id) {
  return document.getElementById(id);
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function button(text, onclick) {
  return element("button", { type: "button", onclick }, text);
}

// Each row's first cell is its heading.
function table(headings, rows) {
  const line = ([name, ...cells]) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, name),
      ...cells.map((cell) => element("td", {}, cell)),
    );
  const head = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows.map(line)));
}

function range(length, start = 0) {
  return Array.from({ length }, (_, index) => start + index);
}

function clamp(number, low, high) {
  return Math.min(Math.max(number, low), high);
}

function roundHalfToEven(number) {
  const rounded = Math.round(number);
  return rounded - number === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

// The least and the greatest of some numbers, of which any may be missing.
function extremes(numbers) {
  let [low, high] = [Infinity, -Infinity];
  for (const number of numbers) {
    if (number < low) low = number;
    if (number > high) high = number;
  }
  return [low, high];
}

// A column of a file with no header has only a number.
function title(name) {
  return /^\d+$/.test(name) ? `column ${name}` : name;
}

function quoted(text) {
  return `"${text.length > 60 ? `${text.slice(0, 60)}...` : text}"`;
}

function grouped(count) {
  return count.toLocaleString("en");
}

function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function spell(number, digits = SHOWN_DIGITS) {
  if (Number.isNaN(number)) return "missing";
  return String(
    Math.abs(number) >= 10 ** digits ? Math.round(number) : Number(number.toPrecision(digits)),
  );
}

// A quantity to read, which keeps every digit for whoever points at it.
function quantity(number) {
  return element("data", { value: number, title: number }, spell(number));
}
