// Joins a kind of playground to the examples that it steps through, and to what the user pastes or
// drops.

const ROWS_PER_PAGE = 10;
const MOST_FILE_BYTES = 20e6;

const controls = playground(byId("controls"), edited);
const listsRows = controls.read && model.kind !== "series" && HAS_ONE_PREDICTION;
let examples, index, isOwn, tally;

function edited({ isChanged = true } = {}) {
  // On a phone the headline is above the controls, which would move under a finger if it shrank.
  byId("headline").style.minHeight = `${byId("headline").offsetHeight}px`;
  byId("reset").disabled = false;
  if (isChanged) {
    byId("place").textContent = examples[index]?.place ? `${examples[index].place}, edited` : "";
  }
}

function tallyOf(rows) {
  const labelled = rows.filter(({ truth }) => typeof truth === "string");
  const right = labelled.filter(({ readings, truth }) => prediction(run(readings)) === truth);
  return labelled.length
    ? `, with ${grouped(right.length)} of ${grouped(labelled.length)} right`
    : "";
}

// The answers to the pasted rows around the current one.
function listRows() {
  const first = index - (index % ROWS_PER_PAGE);
  const knowsTruth = examples.some(({ truth }) => truth !== null);
  const rows = examples.slice(first, first + ROWS_PER_PAGE).map(({ readings, truth }, at) => {
    const number = Object.assign(
      button(grouped(first + at + 1), () => show(first + at)),
      { ariaCurrent: first + at === index },
    );
    const known = Array.isArray(truth) ? spell(truth[0]) : (truth ?? "");
    return [number, prediction(run(readings)), ...(knowsTruth ? [known] : [])];
  });
  const heading = counted(examples.length, "row") + tally;
  const hadFocus = byId("listing").contains(document.activeElement);
  byId("listing").replaceChildren(
    element("h3", {}, heading),
    table(["Row", "Answer", ...(knowsTruth ? ["True"] : [])], rows),
  );
  if (hadFocus) byId("listing").querySelector("[aria-current=true]").focus();
}

function show(wanted) {
  index = clamp(wanted, 0, Math.max(examples.length - 1, 0));
  const example = examples[index] ?? controls.start;
  byId("listing").replaceChildren();
  byId("headline").style.minHeight = "";
  controls.load(example);
  if (document.activeElement !== byId("position")) byId("position").value = index + 1;
  byId("place").textContent = example.place ?? "";
  byId("reset").disabled = true;
  if (isOwn && examples.length > 1 && listsRows) listRows();
}

function use(given, areOwn) {
  [examples, isOwn] = [given, areOwn];
  tally = isOwn && listsRows ? tallyOf(examples) : "";
  byId("stepper").hidden = examples.length < 2;
  byId("noun").textContent = !isOwn ? "Example" : model.kind === "series" ? "Recording" : "Row";
  byId("count").textContent = `of ${grouped(examples.length)}`;
  byId("position").max = examples.length;
  byId("back").hidden = !isOwn || !model.examples.length;
  show(0);
}

// `read` gives the user's examples, with a note on them, or complains.
async function take(read) {
  const message = byId("message");
  try {
    const { examples: own, note = "" } = await read();
    Object.assign(message, { textContent: note, className: "remark" });
    use(own, true);
  } catch (error) {
    if (!(error instanceof Complaint)) throw error;
    Object.assign(message, { textContent: error.message, className: "complaint" });
    use([], true);
    clear();
  }
}

function takeFile(file) {
  if (controls.readFile) return take(() => controls.readFile(file));
  byId("pasted").value = "";
  return take(() => rowsOfFile(file));
}

// A FileReader heeds the byte order mark of UTF-16, which `file.text()` does not.
async function rowsOfFile(file) {
  const name = quoted(file.name);
  if (file.size > MOST_FILE_BYTES) {
    throw new Complaint(
      `${name} has over ${MOST_FILE_BYTES / 1e6} MB. Use mcutrain simulate for it.`,
    );
  }
  const reader = new FileReader();
  await new Promise((done) => Object.assign(reader, { onloadend: done }).readAsText(file));
  try {
    return controls.read(reader.result ?? "");
  } catch (error) {
    if (!(error instanceof Complaint && reader.result?.includes("\ufffd"))) throw error;
    throw new Complaint(
      `${name} is not Unicode text. Save it as CSV in UTF-8, or paste its cells.`,
    );
  }
}

function takePasted() {
  const text = byId("pasted").value;
  return text.trim() ? take(() => controls.read(text)) : backToExamples();
}

function backToExamples() {
  byId("message").textContent = "";
  use(model.examples, false);
}

function clear() {
  controls.load(controls.blank);
  byId("place").textContent = "";
  byId("reset").disabled = false;
}

const step = (by) => show((index + by + examples.length) % examples.length);
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("position").oninput = ({ target }) => target.value && show(Math.round(target.value) - 1);
byId("reset").onclick = () => show(index);
byId("clear").onclick = clear;
byId("back").onclick = () => {
  if (controls.read) byId("pasted").value = "";
  backToExamples();
};

byId("file").onchange = async ({ target }) => {
  if (target.files.length) await takeFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
// A file that misses the playground must not replace the page.
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  takeFile(event.dataTransfer.files[0]);
};

if (controls.read) {
  byId("pasted").oninput = takePasted;
  // A whole row that is pasted into one field is meant for them all.
  byId("controls").onpaste = (event) => {
    const text = event.clipboardData.getData("text/plain");
    const cell = text.replace(/[\r\n]+$/, "");
    if (!/[\t\n]/.test(cell) && (isNumber(cell.trim()) || !/\S[;, ]+\S/.test(cell))) return;
    event.preventDefault();
    byId("pasted").value = text;
    takePasted();
  };
}

byId("hint").textContent = controls.hint;
backToExamples();
window.mcutrain = { run };
