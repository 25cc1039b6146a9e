// The playground of a model of sound: a spectrogram in the model's own bands, and its decisions
// over it.

const { rate, silences, bands } = model.sound;
const STREAM_WINDOWS = 2; // a shorter sound is a clip, which gets one answer
const PAGE_SECONDS = 12;
const FIRST_DECISION = (model.window - 1) % model.hop; // a tick of the timeline is a hop

const frontEnd = bands && (await compiled(bands.module, bands.length, bands.centresHz.length));

// A word between silences, or a lasting sound mirrored up to a window, as in
// mcutrain/metrics/sound.py.
function asStreamed(samples) {
  const count = samples.length;
  if (silences) {
    const [before, after] = silences;
    return Int16Array.from(
      { length: before + count + after },
      (_, at) => samples[clamp(at - before, 0, count - 1)],
    );
  }
  return Int16Array.from(
    { length: Math.max(count, model.window) },
    (_, at) => samples[Math.min(at % (2 * count), 2 * count - 1 - (at % (2 * count)))],
  );
}

// As `simulate` answers a clip: the decision that is surest of the likeliest class, with the first
// event, the last steady class and the highest anomaly score.
function clipResult(trace) {
  const ticks = range(trace.length).filter((tick) => trace.ready[tick]);
  const decisions = ticks.map((tick) => trace.at(tick).outputs);
  const greatest = (numbers) => numbers.indexOf(extremes(numbers)[1]);
  let surest = 0;
  if (model.classes.length) {
    const shares = decisions.map(sharesOf);
    const best = greatest(
      model.classes.map((_, index) => shares.reduce((sum, each) => sum + each[index], 0)),
    );
    surest = greatest(shares.map((each) => each[best]));
  }
  const outputs = decisions[surest].slice();
  for (const { name, offset } of model.extras) {
    const values = decisions.map((each) => each[offset]);
    if (name === "event") outputs[offset] = values.find((value) => value >= 0) ?? -1;
    if (name === "steady") outputs[offset] = values.at(-1);
    if (name.startsWith("anomaly")) outputs[offset] = extremes(values)[1];
  }
  return { result: resultOf(outputs), tick: ticks[surest] };
}

function levelsOf(samples) {
  return range(Math.floor((samples.length - bands.length) / bands.stride) + 1).map((frame) => {
    frontEnd.given.set(samples.subarray(frame * bands.stride, frame * bands.stride + bands.length));
    frontEnd.run();
    return frontEnd.output.slice();
  });
}

function sampleAt(tick) {
  return FIRST_DECISION + 1 + tick * model.hop;
}

function spectrogram(line) {
  const canvas = element("canvas");
  const count = bands.centresHz.length;
  const { frame, plot, draw } = lane(line, "Spectrogram", { height: 170 });
  const labels = [0, Math.floor(count / 2), count - 1].map((band) => [
    clamp(HEIGHT * (1 - (band + 0.5) / count), 4, 96),
    `${grouped(bands.centresHz[band])} Hz`,
  ]);
  let levels, floor;
  plot.prepend(canvas);

  function load(samples) {
    levels = levelsOf(samples);
    floor = extremes(levels.flatMap(extremes))[1] - bands.shownSteps;
  }

  function show() {
    const [start, end] = [line.left, line.right].map((tick) =>
      Math.round((sampleAt(tick) - bands.length / 2) / bands.stride),
    );
    paintHeat(
      canvas,
      end - start,
      count,
      (at, band) => (levels[start + at]?.[band] - floor) / bands.shownSteps,
    );
    draw([], labels, "sound");
  }
  return { frame, load, show };
}

function player() {
  let context, source;
  function play(samples) {
    context ??= new AudioContext();
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: rate });
    buffer.copyToChannel(
      Float32Array.from(samples, (sample) => sample / FULL_SCALE),
      0,
    );
    source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    source.onended = stop;
    source.start();
    control.textContent = "Stop";
  }
  function stop() {
    if (source) Object.assign(source, { onended: null }).stop();
    [source, control.textContent] = [null, "Play"];
  }
  const control = button("Play");
  return {
    control,
    load: (samples) => {
      stop();
      control.onclick = () => (source ? stop() : play(samples));
    },
  };
}

async function droppedSound(file) {
  const { samples, note } = await readSound(file, rate);
  return { examples: [{ samples, place: file.name }], note };
}

function playground(parent, edited) {
  let trace;
  let truth;
  let silence = 0;
  const clock = {
    time: (tick) => (sampleAt(tick) - silence) / rate,
    tick: (time) => (time * rate + silence - sampleAt(0)) / model.hop,
    unit: " s",
    finest: 0.1,
    windowTicks: model.window / model.hop,
    inShort: (tick) => `${clock.time(tick).toFixed(2)} s`,
    inWords: (tick) => clock.inShort(tick),
  };
  const line = timeline(clock, () => {
    edited({ isChanged: false });
    update();
  });
  const heard = bands ? [spectrogram(line)] : [];
  const outcomes = outcomeLanes(line);
  const axis = ruler(line, outcomes.at(-1));
  const speaker = player();
  const lanes = element(
    "div",
    {},
    ...[...heard, ...outcomes].map(({ frame }) => frame),
    speaker.control,
  );
  parent.append(lanes);

  function update(wholeClip) {
    for (const each of [...heard, ...outcomes]) each.show(trace, () => null);
    axis.draw();
    const result = trace.at(line.now);
    const when = `At ${clock.inWords(line.now)}`;
    if (wholeClip) showAnswer(wholeClip, truth, "The whole clip");
    else if (result) showAnswer(result, null, when);
    else {
      showNoAnswer(
        `${when} the model is not ready. It needs ${spell(model.window / rate, 2)} s of sound first.`,
      );
    }
  }

  function load(example) {
    lanes.hidden = !example.samples;
    if (!example.samples) {
      byId("listing").replaceChildren();
      return showNoAnswer("Choose a WAV file, or drop one here.");
    }
    const samples =
      typeof example.samples === "string"
        ? new Int16Array(bytesOf(example.samples).buffer)
        : example.samples;
    const isClip = samples.length < STREAM_WINDOWS * model.window;
    const pushed = isClip ? asStreamed(samples) : samples;
    [trace, truth, silence] = [
      push(pushed, model.hop, FIRST_DECISION),
      example.truth,
      isClip && silences ? silences[0] : 0,
    ];
    const happenings = happeningsOf(trace);
    const clip = isClip && clipResult(trace);
    const [left, right] = [
      clock.tick(0),
      Math.max(clock.tick((pushed.length - silence) / rate), trace.length - 0.75),
    ];
    line.span(Math.ceil(left), trace.length - 1, [left, right], (PAGE_SECONDS * rate) / model.hop);
    line.place(clip ? clip.tick : (happenings[0]?.first ?? trace.ready.indexOf(1)));
    listHappenings(line, happenings);
    for (const each of heard) each.load(pushed);
    speaker.load(samples);
    update(clip?.result);
  }

  return { load, blank: {}, start: {}, readFile: droppedSound, hint: CURSOR_HINT };
}
