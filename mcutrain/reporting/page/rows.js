// Pasted text as rows for the model. Columns are found by a header's names, or else by their
// places, as in mcutrain/data/matching.py.

const MOST_TITLE_LINES = 10;
const SAMPLED_ROWS = 200;
const CLOCK_NAMES = ["timestamp", "datetime", "time", "date"]; // a later log may have one of its own
const NO_DELIMITER = "\n";

const inputNames = model.names ?? range(model.channels, 1).map(String);
const hasTargetColumns =
  model.isSupervised &&
  !model.horizon &&
  (model.classes.length > 0 || model.targets.every(({ size }) => size === 1));
const targetNames = hasTargetColumns ? model.targets.map(({ name }) => name) : [];

function splitLine(line, delimiter) {
  const bare = line.replace(/^ *\[(.*)\],? *$/, "$1"); // a list, as Python prints it
  if (delimiter === " ") return bare.trim().split(/\s+/);
  if (!bare.includes('"')) return bare.split(delimiter).map((cell) => cell.trim());
  const cell = new RegExp(
    `[${delimiter}] *(?:"((?:[^"]|"")*)" *(?=[${delimiter}]|$)|([^${delimiter}]*))`,
    "g",
  );
  return [...(delimiter + bare).matchAll(cell)].map(([, inQuotes, plain]) =>
    (inQuotes?.replaceAll('""', '"') ?? plain).trim(),
  );
}

function placeOf(name, header) {
  return header.includes(name) ? header.indexOf(name) : header.map(folded).indexOf(folded(name));
}

// Whether a line is a title or a header: it has words, and nothing that the model could read.
function isWords({ cells }) {
  const isReading = (cell) =>
    isNumber(cell) || model.columns.some(({ categories }) => labelIndex(cell, categories) >= 0);
  const isAbsent = (cell) => model.columns.some((column) => isMissing(cell, column));
  return !cells.some(isReading) && !cells.every(isAbsent);
}

function isTotal({ cells }) {
  const isLabel = [model.classes, ...model.columns.map(({ categories }) => categories)]
    .flat()
    .includes(cells[0]);
  return /^(grand )?totals?:?$/i.test(cells[0]) && !isLabel;
}

function layoutByName(header, rows) {
  const absent = inputNames.filter((name) => placeOf(name, header) < 0);
  if (absent.length) {
    throw new Complaint(
      `The header lacks the model's ${absent.slice(0, 8).map(quoted).join(", ")}.`,
    );
  }
  // R and pandas leave the column of row names out of the header.
  const hasRowNames =
    header.length > 1 &&
    rows.some(({ cells }) => cells.length === header.length + 1 && cells.at(-1));
  return hasRowNames ? ["", ...header] : header;
}

// The inputs and perhaps the targets, or the training file's columns: whichever the values suit
// best.
function layoutByPlace(rows) {
  const withoutTargets = model.fileColumns.filter((name) => !targetNames.includes(name));
  const layouts = [
    inputNames,
    [...inputNames, ...targetNames],
    model.fileColumns,
    withoutTargets,
  ].filter((layout) => layout.length >= inputNames.length);
  // Empty columns at the end may be missing readings, or only stray delimiters.
  const filled = extremes(rows.map(({ cells }) => cells.findLastIndex((cell) => cell) + 1))[1];
  const width = rows[0].cells.length;
  const fitting = layouts.filter(
    ({ length }) => Math.min(filled, width) <= length && length <= width,
  );
  if (!fitting.length) {
    const whole =
      model.fileColumns.length > model.channels
        ? `, or ${model.fileColumns.length} as in its training file`
        : "";
    throw new Complaint(
      `Line ${rows[0].number} has ${counted(rows[0].cells.length, "cell")}, and the model takes ${grouped(model.channels)}${whole}.`,
    );
  }
  const suitability = (layout) =>
    model.columns.flatMap((column) =>
      rows.slice(0, SAMPLED_ROWS).filter(({ cells }) => {
        const cell = cells[layout.indexOf(column.name)] ?? "";
        const number = numberIn(cell, decimalMark([cell]) ?? ".");
        return column.categories.length
          ? labelIndex(cell, column.categories) >= 0
          : column.low <= number && number <= column.high;
      }),
    ).length;
  return fitting.reduce((best, layout) =>
    suitability(layout) > suitability(best) ? layout : best,
  );
}

function namesEveryInput({ cells }) {
  return model.names?.every((name) => placeOf(name, cells) >= 0);
}

// Takes any title and header off the rows. Gives the header, if columns are to be found by it.
function takeHeader(rows) {
  let count = rows.slice(0, MOST_TITLE_LINES).findIndex(namesEveryInput) + 1;
  if (count) {
    const { cells } = rows.splice(0, count).at(-1);
    if (rows.length > 1 && isWords(rows[0])) rows.shift(); // the columns' units
    return cells;
  }
  while (count < Math.min(rows.length, MOST_TITLE_LINES) && isWords(rows[count])) count++;
  const header = rows.splice(0, count).at(-1)?.cells;
  return model.names && !model.image && header?.length >= model.channels ? header : null;
}

// The rows of readings, and the name of each of their columns.
function arrange(lines, delimiter) {
  let rows = lines.map(({ number, text }) => ({ number, cells: splitLine(text, delimiter) }));
  const header = takeHeader(rows);
  // In a series, a row of empty cells is a blank line. A table's gets an answer, so that rows line
  // up.
  if (model.kind === "series") rows = rows.filter(({ cells }) => cells.some((cell) => cell));
  if (rows.length > 1 && isTotal(rows.at(-1))) rows.pop();
  if (!rows.length) throw new Complaint("There is no row of readings.");
  if (!header && model.kind !== "series" && rows.length * rows[0].cells.length === model.channels) {
    // One row may be written as a column, or as the lines of a picture.
    rows = [{ number: rows[0].number, cells: rows.flatMap(({ cells }) => cells) }];
  }
  const layout = header ? layoutByName(header, rows) : layoutByPlace(rows);
  const width = layout.findLastIndex((name) => name) + 1;
  const odd = rows.find(
    ({ cells }) => cells.length < width || cells.slice(layout.length).some((cell) => cell),
  );
  if (odd) {
    throw new Complaint(
      `Line ${odd.number} has ${counted(odd.cells.length, "cell")} where ${grouped(width)} are expected.`,
    );
  }
  return { rows, layout, isNamed: Boolean(header) };
}

// A spreadsheet's tabs are sure. Where two other delimiters fit, the comma is a decimal mark.
function arrangeByAnyDelimiter(lines) {
  const present = [..."\t;|, "].filter((delimiter) => lines.at(-1).text.includes(delimiter));
  const complaints = [];
  for (const delimiter of present[0] === "\t" ? ["\t"] : [...present, NO_DELIMITER]) {
    try {
      return arrange(lines, delimiter);
    } catch (error) {
      if (!(error instanceof Complaint)) throw error;
      complaints.push(error);
    }
  }
  throw complaints[0];
}

function truthOf(cells, mark) {
  if (!cells.length || model.missingWords.includes(cells[0].toLowerCase())) return null;
  if (!model.classes.length) return cells.map((cell) => numberIn(cell, mark ?? "."));
  const label = mark === "," && isNumber(cells[0]) ? cells[0].replace(",", ".") : cells[0];
  return model.classes[labelIndex(label, model.classes)] ?? cells[0];
}

// Each row has its `line`, its `readings`, and its `truth` if the text has the target.
function readRows(text) {
  const lines = text
    .replace(/^\ufeff/, "")
    .split(/\r\n?|\n/)
    .map((line, index) => ({ number: index + 1, text: line }))
    .filter((line) => /[^ ]/.test(line.text));
  if (!lines.length) throw new Complaint("There is no row of readings.");
  const { rows, layout, isNamed } = arrangeByAnyDelimiter(lines);
  if (
    !isNamed &&
    model.channels === 1 &&
    layout.length === 2 &&
    lines.every((line) => /^[-+]?\d+,\d+$/.test(line.text))
  ) {
    throw new Complaint(
      `${quoted(lines[0].text)} may be one number or two. Add a header line, or use decimal points.`,
    );
  }
  const placeByName = new Map(layout.map((name, place) => [name, place]));
  const [inputs, targets] = [inputNames, targetNames].map((names) =>
    names
      .map((name) => placeByName.get(name) ?? placeOf(name, layout))
      .filter((place) => place >= 0),
  );
  const sample = rows.filter((_, at) => at % Math.ceil(rows.length / SAMPLED_ROWS) === 0);
  const tableMark = decimalMark(sample.flatMap(({ cells }) => cells));
  const marks = inputs.map(
    (place) => decimalMark(sample.map(({ cells }) => cells[place])) ?? tableMark,
  );
  const columns = range(model.channels).map(columnAt);
  const clock = [...model.clocks, ...CLOCK_NAMES]
    .map((name) => placeOf(name, layout))
    .find((place) => place >= 0 && !inputs.includes(place) && !targets.includes(place));

  function readRow({ number, cells }) {
    const readings = columns.map((column, at) => {
      try {
        return readCell(cells[inputs[at]], column, marks[at]);
      } catch (error) {
        throw error instanceof Complaint
          ? new Complaint(`Line ${number}, ${title(column.name)}: ${error.message}`)
          : error;
      }
    });
    return {
      line: number,
      time: cells[clock],
      readings,
      truth: truthOf(
        targets.map((place) => cells[place]),
        tableMark,
      ),
    };
  }
  return {
    rows: rows.map(readRow),
    width: layout.length,
    hasClock: clock !== undefined,
  };
}

// For a model that answers each row alone.
function pastedRows(text) {
  return {
    examples: readRows(text).rows.map((row) => ({ ...row, place: `line ${grouped(row.line)}` })),
  };
}
