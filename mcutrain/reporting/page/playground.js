// Joins the controls to the WebAssembly module, which does all of the model's arithmetic.

const model = JSON.parse(document.getElementById("model").textContent);
const binary = Uint8Array.from(atob(model.module), (character) => character.charCodeAt(0));
const { exports: compiled } = (await WebAssembly.instantiate(binary)).instance;

// Takes readings in sensor units, with null or NaN for a missing one. Gives the raw outputs.
function run(given) {
  const memory = compiled.memory.buffer;
  new Float32Array(memory, compiled.readings(), model.inputs).set(Array.from(given, (each) => each ?? NaN));
  compiled.run();
  const outputs = new Int32Array(memory, compiled.output(), model.outputs).slice();
  return { outputs, decision: compiled.decision?.() };
}

function blank() {
  return Array.from({ length: model.inputs }, (_, index) => {
    if (model.image.length) return model.paperAndInk[0];
    const { low, high, exponent } = model.features[index % model.features.length];
    return exponent ? (low + high) / 2 : Math.floor((low + high) / 2);
  });
}

const [controls, hint] = model.image.length ? [pixelControls, "Click or drag over the pixels."]
  : model.window > 1 ? [windowControls, "Drag to redraw the readings."]
  : [sliderControls, "Change the inputs."];
const readings = new Float32Array(model.inputs);
const refresh = controls(model, readings, update, document.getElementById("controls"));

function update() {
  const found = run(readings);
  refresh(found.outputs);
  document.getElementById("answer").replaceChildren(...answer(model, found));
}

function load(row) {
  readings.set(row.map((each) => each ?? NaN));
  update();
}

let shown = 0;
const next = () => load(model.examples[shown++ % model.examples.length] ?? blank());
const buttons = document.getElementById("buttons");
if (model.examples.length) buttons.append(element("button", { onclick: next }, "Next example"));
buttons.append(element("button", { onclick: () => load(blank()) }, "Clear"));
document.getElementById("hint").textContent = hint;
next();
window.mcutrain = { run };
