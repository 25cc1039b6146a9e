// The model's description, and its emitted C as WebAssembly, which does all of its arithmetic.

const model = JSON.parse(byId("model").textContent);

function bytesOf(base64) {
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}

// The functions of playground.c, with views of its two arrays.
async function compiled(base64, inputs, outputs) {
  const { exports } = (await WebAssembly.instantiate(bytesOf(base64))).instance;
  const given = new Float64Array(exports.memory.buffer, exports.given(), inputs);
  const output = new Int32Array(exports.memory.buffer, exports.output(), outputs);
  return { ...exports, given, output };
}

const engine = await compiled(model.module, model.inputs, model.outputs);

// Pixels and a tensor's elements share one description.
function columnAt(index) {
  const at = index % model.channels;
  return model.columns[at] ?? { ...model.columns[0], name: model.names?.[at] ?? String(at + 1) };
}

// JSON has null where a reading is missing, and the model has NaN.
function asReadings(numbers) {
  return Float64Array.from(numbers, (number) => number ?? NaN);
}

function extraNamed(name) {
  return model.extras.find((extra) => extra.name === name);
}

// A target's or an extra's outputs in the user's units.
function valuesOf({ offset, size, scale, zero_point }, outputs) {
  return Array.from(outputs.subarray(offset, offset + size), (raw) => (raw - zero_point) * scale);
}

// Raw outputs, with the index of the class that they stand for.
function resultOf(outputs) {
  engine.output.set(outputs);
  return { outputs, decision: engine.decision?.() };
}

// Takes a whole input in sensor units.
function run(readings) {
  engine.given.set(asReadings(readings));
  engine.run();
  return resultOf(engine.output.slice());
}

// Pushes readings after a reset. A tick of the trace is every `step`-th push, from push `first` on.
function push(readings, step = 1, first = 0) {
  const pushes = readings.length / model.channels;
  const length = Math.max(Math.ceil((pushes - first) / step), 0);
  const [ready, outputs] = [new Uint8Array(length), new Int32Array(length * model.outputs)];
  engine.reset();
  for (let at = 0, tick = 0; at < pushes; at++) {
    for (let channel = 0; channel < model.channels; channel++) {
      engine.given[channel] = readings[at * model.channels + channel];
    }
    const isReady = engine.push();
    if (at === first + tick * step) {
      ready[tick] = isReady;
      outputs.set(engine.output, tick++ * model.outputs);
    }
  }
  const at = (tick) =>
    ready[tick] ? resultOf(outputs.slice(tick * model.outputs, (tick + 1) * model.outputs)) : null;
  const value = ({ offset, scale, zero_point }, tick) =>
    ready[tick] ? (outputs[tick * model.outputs + offset] - zero_point) * scale : NaN;
  return { length, ready, at, value };
}
