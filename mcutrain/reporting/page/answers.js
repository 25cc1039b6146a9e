// The playground's outputs, as elements.

const MOST_BARS = 12;

function valuesOf({ offset, size, scale }, outputs) {
  return Array.from(outputs.subarray(offset, offset + size), (raw) => raw * scale);
}

function result(name, text, main = false) {
  const className = main ? "result main" : "result";
  return element("p", { className }, element("span", {}, name), element("b", {}, text));
}

// The raw score of each class, or of the best few.
function scoreBars(classes, outputs, decision) {
  const ranked = classes.map((_, index) => index).sort((a, b) => outputs[b] - outputs[a]);
  const shown = classes.length > MOST_BARS ? ranked.slice(0, MOST_BARS) : classes.map((_, index) => index);
  const [most, least] = [outputs[ranked[0]], outputs[ranked.at(-1)]];
  const longest = Math.max(...classes.map((name) => name.length));
  return shown.map((index) => {
    const fill = element("div");
    fill.style.width = `${2 + 98 * (outputs[index] - least) / (most - least || 1)}%`;
    const row = element("div", { className: index === decision ? "row best" : "row" },
      element("span", {}, classes[index]), element("div", { className: "bar" }, fill),
      element("span", {}, outputs[index].toLocaleString("en")));
    row.style.setProperty("--name", `min(${0.62 * (longest + 1)}em, 40%)`);
    return row;
  });
}

function winningUnit(model, outputs) {
  const unit = [...model.targets, ...model.extras].findLast(({ name }) => name === "unit");
  const grid = picture([...model.map, 1], [0, 1], BLUE, 170);
  grid.show({ [outputs[unit.offset]]: 1 });
  return grid.frame;
}

function quantities(model, outputs) {
  return model.targets.flatMap((target) => valuesOf(target, outputs).map((value, index) => {
    const which = model.horizon ? ` +${index + 1}` : target.size > 1 ? ` ${index + 1}` : "";
    return result(title(target.name) + which, spell(value), index === 0 && (model.horizon || target.size === 1));
  }));
}

function answer(model, { outputs, decision }) {
  const parts = [];
  if (model.classes.length) {
    parts.push(result(title(model.targets[0].name), model.classes[decision] ?? "rejected", true));
    if (!model.map) parts.push(...scoreBars(model.classes, outputs, decision));
  } else if (model.answersWithImage) {
    const image = picture(model.image, model.paperAndInk, BLUE);
    image.show(valuesOf(model.targets[0], outputs));
    parts.push(image.frame);
  } else {
    parts.push(...quantities(model, outputs));
  }
  if (model.map) parts.push(winningUnit(model, outputs));
  const extras = model.extras.map((extra) => result(extra.name, valuesOf(extra, outputs).map(spell).join(", ")));
  return [...parts, ...extras];
}
