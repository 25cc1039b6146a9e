// What a typed or pasted cell means. The rules are those of mcutrain/data/tables/cells.py.

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const HEXADECIMAL = /^0x[0-9a-f]{1,8}$/i;
const LARGEST_FLOAT = 3.4028234e38;

// For each decimal mark, numbers whose thousands are grouped in a way that goes with it.
const GROUPED = {
  ".": /^[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?$/,
  ",": /^[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?$/,
};

// A name or a label, without the differences that people do not see or mean.
function folded(text) {
  return text.normalize("NFKC").toLowerCase().replaceAll("_", " ").trim().replace(/\s+/g, " ");
}

// NaN if the cell is no number with this decimal mark.
function numberIn(cell, mark) {
  if (mark === "." && NUMBER.test(cell)) return Number(cell);
  let text = cell.normalize("NFKC").replace("\u2212", "-");
  if (HEXADECIMAL.test(text)) return Number(text);
  if (GROUPED[mark].test(text)) text = text.replace(mark === "." ? /[, ']/g : /[. ']/g, "");
  if (mark === ",") text = text.replace(",", ".");
  return NUMBER.test(text) ? Number(text) : NaN;
}

function isNumber(cell) {
  return !Number.isNaN(numberIn(cell, ".")) || !Number.isNaN(numberIn(cell, ","));
}

// The mark that most cells need, or null if, like 1,234, they read either way.
function decimalMark(cells) {
  const votes = { ".": 0, ",": 0 };
  for (const cell of cells) {
    for (const [mark, other] of [".,", ",."]) {
      if (cell.includes(mark) && !Number.isNaN(numberIn(cell, mark))) {
        if (!GROUPED[other].test(cell)) votes[mark]++;
      } else if (cell.split(other).length > 2 && GROUPED[mark].test(cell)) {
        votes[mark]++;
      }
    }
  }
  if (votes["."] + votes[","] === 0) return null;
  return votes[","] > votes["."] ? "," : ".";
}

function isMissing(cell, column) {
  const isCode = column.missing.some(
    (code) => typeof code === "string" && folded(code) === folded(cell),
  );
  return isCode || model.missingWords.includes(cell.toLowerCase());
}

// The index of the label that a cell spells, or -1. Short labels keep their case: "a" is not "A".
function labelIndex(cell, labels) {
  const key = (label) => {
    if (NUMBER.test(label)) return Number(label);
    return label.length > 2 ? folded(label).replace(/\.$/, "") : label;
  };
  return labels.includes(cell) ? labels.indexOf(cell) : labels.map(key).indexOf(key(cell));
}

function readCategory(cell, column) {
  const code = labelIndex(cell, column.categories);
  if (code >= 0) return code;
  if (isMissing(cell, column)) return NaN;
  throw new Complaint(
    `${quoted(cell)} is none of the model's ${column.categories.slice(0, 12).map(quoted).join(", ")}.`,
  );
}

// With no known `mark`, a point is a decimal one, unless only thousands would suit the column.
function readNumber(cell, column, mark) {
  const [byPoint, byComma] = [numberIn(cell, "."), mark === "." ? NaN : numberIn(cell, ",")];
  const isUsual = (number) => column.low <= number && number <= column.high;
  if (!mark && !Number.isNaN(byComma) && byPoint !== byComma) {
    if (cell.includes(",") || (isUsual(byComma) && !isUsual(byPoint))) {
      throw new Complaint(
        `${quoted(cell)} may be ${byPoint} or ${byComma}. Write it with no thousands separator, or with a fourth decimal.`,
      );
    }
  }
  const number = mark === "," ? byComma : byPoint;
  if (Number.isNaN(number)) {
    if (isMissing(cell, column) || model.noReadingWords.includes(cell.toLowerCase())) return NaN;
    throw new Complaint(`${quoted(cell)} is not a number.`);
  }
  if (Math.abs(number) > LARGEST_FLOAT) {
    throw new Complaint(`${quoted(cell)} is too large for a reading.`);
  }
  return number;
}

// A cell's reading: a number, a category's code, or NaN if it is missing.
function readCell(cell, column, mark = decimalMark([cell])) {
  if (column.categories.length) return readCategory(cell, column);
  const number = readNumber(cell, column, mark);
  if (column.missing.includes(number)) return NaN;
  if (model.takesIntegers && (number % 1 || number < column.low || number > column.high)) {
    throw new Complaint(
      `${quoted(cell)} is none of the input tensor's integers, from ${column.low} to ${column.high}.`,
    );
  }
  return number;
}
