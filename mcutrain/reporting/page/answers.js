// One result of the model: a headline, which screen readers announce, and the details below it.

const MOST_LINES = 12;
const HAS_ONE_PREDICTION =
  model.classes.length > 0 || model.horizon > 0 || model.targets[0].size === 1;
const CLASS_EXTRAS = ["steady", "event"];

function softmax(logOdds, rivals = []) {
  const most = extremes([...logOdds, ...rivals])[1];
  const total = [...logOdds, ...rivals].reduce((sum, each) => sum + Math.exp(each - most), 0);
  return logOdds.map((each) => Math.exp(each - most) / total);
}

function proportions(votes) {
  const total = votes.reduce((sum, each) => sum + each);
  return votes.map((each) => each / (total || 1));
}

// For each kind of class scores: what its bars are called, and how they become shares of a whole.
const SCORE_KINDS = {
  odds: ["Probability", softmax],
  oddsAgainstBackground: ["Probability", (scores) => softmax(scores, [0])],
  probabilities: ["Probability", (scores) => scores],
  votes: ["Share of votes", proportions],
};

function sharesOf(outputs) {
  if (model.probability) return valuesOf(model.probability, outputs);
  return SCORE_KINDS[model.scoreKind][1](valuesOf(model.targets[0], outputs));
}

function percent(share) {
  if (share > 0.995 && share < 1) return ">99%";
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

// A bar for each class, or for the best few.
function classTable({ outputs, decision }) {
  const shares = sharesOf(outputs);
  let shown = range(model.classes.length);
  if (shown.length > MOST_LINES) {
    shown = shown.sort((a, b) => outputs[b] - outputs[a]).slice(0, MOST_LINES);
  }
  const made = table(
    ["Class", SCORE_KINDS[model.scoreKind][0], "Raw score"],
    shown.map((index) => {
      const fill = element("div", { className: index === decision ? "best" : "" });
      fill.style.width = `${100 * shares[index]}%`;
      const bar = element(
        "div",
        { className: "share" },
        element("div", { className: "bar" }, fill),
        percent(shares[index]),
      );
      return [model.classes[index], bar, grouped(outputs[index])];
    }),
  );
  made.className = "classes";
  if (shown.length < model.classes.length) {
    made
      .createCaption()
      .append(`The best ${shown.length} of ${grouped(model.classes.length)} classes`);
  }
  return made;
}

// Each number of each target, with a name.
function quantitiesOf(outputs) {
  return model.targets.flatMap((target) =>
    valuesOf(target, outputs).map((value, index) => {
      if (model.horizon > 1) return { name: `${title(target.name)}, ${index + 1} ahead`, value };
      if (model.horizon) return { name: `next ${title(target.name)}`, value };
      return {
        name: target.size > 1 ? `${title(target.name)} ${index + 1}` : title(target.name),
        value,
      };
    }),
  );
}

function quantityTables(outputs, truth) {
  const knowsTruth = Array.isArray(truth);
  const headings = [
    "Output",
    model.horizon ? "Forecast" : "Answer",
    ...(knowsTruth ? ["True"] : []),
  ];
  const rows = quantitiesOf(outputs).map(({ name, value }, index) => [
    name,
    quantity(value),
    ...(knowsTruth ? [spell(truth[index] ?? NaN)] : []),
  ]);
  if (rows.length === 1) return [];
  // A monitor's forecasts are only its means to an alarm.
  const rest = rows.splice(extraNamed("anomaly") ? 0 : MOST_LINES);
  if (!rest.length) return [table(headings, rows)];
  const summary = element(
    "summary",
    {},
    rows.length ? `${grouped(rest.length)} more` : counted(rest.length, "forecast"),
  );
  const open = byId("details").querySelector("details")?.open;
  const fold = element("details", { open }, summary, table(headings, rest));
  return rows.length ? [table(headings, rows), fold] : [fold];
}

function outputPicture(description, values, name, side) {
  const { frame, show } = picture(description, side);
  show(values);
  return Object.assign(frame, { role: "img", ariaLabel: name });
}

function winningUnit(outputs) {
  const unit = outputs[(extraNamed("unit") ?? model.targets[0]).offset];
  const grid = { shape: [...model.map, 1], shades: [0, 1] };
  return outputPicture(grid, { [unit]: 1 }, `The map, on which unit ${unit} wins`, 150);
}

// Under the names that `simulate` gives their columns.
function extraTable(outputs) {
  const made = table(
    ["Other output", "Value"],
    model.extras.flatMap((extra) =>
      valuesOf(extra, outputs).map((value, index) => [
        extra.size > 1 ? `${extra.name} ${index + 1}` : extra.name,
        CLASS_EXTRAS.includes(extra.name) ? (model.classes[value] ?? "none") : quantity(value),
      ]),
    ),
  );
  return Object.assign(made, { className: "extras" });
}

function details(result, truth) {
  const parts = [];
  if (model.map) {
    parts.push(
      winningUnit(result.outputs),
      element("p", { className: "caption" }, "The winning unit on the map"),
    );
  } else if (model.classes.length) {
    parts.push(classTable(result));
  } else if (model.image?.isAnswer) {
    parts.push(
      outputPicture(model.image, valuesOf(model.targets[0], result.outputs), "The model's picture"),
    );
  } else {
    parts.push(...quantityTables(result.outputs, truth));
  }
  if (model.extras.length) parts.push(extraTable(result.outputs));
  return parts;
}

// The class, or the first quantity.
function prediction({ outputs, decision }) {
  if (model.classes.length) return model.classes[decision] ?? "rejected";
  return quantity(quantitiesOf(outputs)[0].value);
}

function truthNote(result, truth) {
  if (truth === null || truth === undefined) {
    return isBackground(result)
      ? element("span", { className: "truth" }, "Background is likelier")
      : "";
  }
  if (Array.isArray(truth)) {
    return Number.isNaN(truth[0] ?? NaN)
      ? ""
      : element("span", { className: "truth" }, `True: ${spell(truth[0])}`);
  }
  if (!model.classes.length) return element("span", { className: "truth" }, `Label: ${truth}`);
  if (truth === model.classes[result.decision]) {
    return element("span", { className: "truth right" }, `Right: it is ${truth}`);
  }
  return element("span", { className: "truth wrong" }, `Wrong: it is ${truth}`);
}

// A model of sound always has a best class, even where it hears none of them.
function isBackground({ outputs }) {
  if (model.scoreKind !== "oddsAgainstBackground") return false;
  return valuesOf(model.targets[0], outputs).every((logOdds) => logOdds < 0);
}

function alarmLine({ outputs }) {
  const [score, flag] = ["anomaly_score", "anomaly"].map(extraNamed);
  const state = outputs[flag.offset] ? "Alarm" : "Normal";
  const measure = `score ${spell(valuesOf(score, outputs)[0], 3)}, limit ${model.alarm.limit}`;
  return [
    element("b", { className: state.toLowerCase() }, state),
    " ",
    element("span", {}, measure),
  ];
}

function predictionLine(result, truth) {
  const [target] = model.targets;
  if (!HAS_ONE_PREDICTION) {
    return [
      element(
        "span",
        {},
        model.image?.isAnswer
          ? "The answer is a picture, shown below."
          : `The answer is the ${counted(target.size, "output")} below.`,
      ),
    ];
  }
  const name = model.classes.length ? title(target.name) : quantitiesOf(result.outputs)[0].name;
  const value = element("b", { id: "prediction" }, prediction(result));
  return [element("span", {}, name), " ", value, " ", truthNote(result, truth)];
}

function headline(result, truth) {
  const lines = extraNamed("anomaly") ? [alarmLine(result)] : [];
  if (model.classes.length || !lines.length) lines.push(predictionLine(result, truth));
  return lines.map((parts) => element("p", {}, ...parts));
}

// `truth` is a label, or a number for each quantity. `when` places the result in a stream.
function showAnswer(result, truth, when) {
  const moment = when ? [element("p", { className: "when" }, when)] : [];
  byId("headline").replaceChildren(...moment, ...headline(result, truth));
  byId("details").replaceChildren(...details(result, truth));
}

function showNoAnswer(reason, className = "none") {
  byId("headline").replaceChildren(element("p", { className }, reason));
  byId("details").replaceChildren();
}
