// A sound file as one channel of 16-bit samples, rounded as mcutrain/data/sound/decoding.py does.

const FULL_SCALE = 2 ** 15;
const MOST_MINUTES = 10; // the page would stand still for too long over more
const OPEN_ENDED_BYTES = 0x7fff0000; // from here on, a size is a recorder's "until I am stopped"
const EXTENSIBLE = 0xfffe;

// By format code and bits: a sample at a byte offset, from -1 to 1.
const SAMPLE_READERS = {
  "1/8": (view, at) => (view.getUint8(at) - 128) / 2 ** 7,
  "1/16": (view, at) => view.getInt16(at, true) / 2 ** 15,
  "1/24": (view, at) => (view.getInt8(at + 2) * 2 ** 16 + view.getUint16(at, true)) / 2 ** 23,
  "1/32": (view, at) => view.getInt32(at, true) / 2 ** 31,
  "3/32": (view, at) => view.getFloat32(at, true),
  "3/64": (view, at) => view.getFloat64(at, true),
};

// The chunks of a WAV file by name, each with its start and its stated size. None for another file.
function chunksOf(view) {
  const nameAt = (at) => String.fromCharCode(...new Uint8Array(view.buffer, at, 4));
  const chunks = new Map();
  if (view.byteLength < 12 || nameAt(0) !== "RIFF" || nameAt(8) !== "WAVE") return chunks;
  for (let at = 12; at + 8 <= view.byteLength && !chunks.has("data");) {
    const size = view.getUint32(at + 4, true);
    chunks.set(nameAt(at), { start: at + 8, size });
    at += 8 + size + (size % 2);
  }
  return chunks;
}

function refuseLong(name, seconds) {
  if (seconds > 60 * MOST_MINUTES) {
    throw new Complaint(
      `${name} lasts over ${MOST_MINUTES} minutes. Use mcutrain simulate for it.`,
    );
  }
}

// The `rate` and `channels` of a WAV file with plain samples, or null. A browser's own decoder
// scales 16 bits a little differently, so its samples would not be the ones that `simulate` hears.
function readWav(name, buffer) {
  const view = new DataView(buffer);
  const chunks = chunksOf(view);
  const [format, data] = [chunks.get("fmt "), chunks.get("data")];
  if (!format || !data || format.size < 16) return null;
  const field = (offset) => view.getUint16(format.start + offset, true);
  const [count, rate, bits] = [field(2), view.getUint32(format.start + 4, true), field(14)];
  const read =
    SAMPLE_READERS[
      `${field(0) === EXTENSIBLE && format.size >= 26 ? field(24) : field(0)}/${bits}`
    ];
  if (!read || !count || !rate) return null;
  const present = view.byteLength - data.start;
  if (present + 1 < data.size && data.size < OPEN_ENDED_BYTES) {
    throw new Complaint(`${name} is damaged: part of it is missing. Save it again.`);
  }
  const length = Math.floor(Math.min(data.size, present) / ((count * bits) / 8));
  refuseLong(name, length / rate);
  const channels = range(count).map((channel) =>
    Float32Array.from({ length }, (_, frame) =>
      read(view, data.start + ((frame * count + channel) * bits) / 8),
    ),
  );
  return { rate, channels };
}

async function readByBrowser(name, buffer, rate) {
  let sound;
  try {
    sound = await new OfflineAudioContext(1, 1, rate).decodeAudioData(buffer);
  } catch {
    throw new Complaint(
      `${name} is no sound that this browser can read. Save it as a WAV file at ${grouped(rate)} Hz.`,
    );
  }
  refuseLong(name, sound.duration);
  return range(sound.numberOfChannels).map((channel) => sound.getChannelData(channel));
}

// The mean of the channels, in float32 at each step. A sound beyond full scale is scaled down to
// fit.
function asSamples(name, channels) {
  const mean = channels[0].map(
    (_, at) =>
      channels.reduce((sum, channel) => Math.fround(sum + channel[at]), 0) / channels.length,
  );
  if (!mean.length) throw new Complaint(`${name} holds no sound. Record it again.`);
  if (!mean.every(Number.isFinite)) {
    throw new Complaint(`${name} is damaged: some samples are no numbers. Save it again.`);
  }
  const gain = Math.fround(FULL_SCALE / Math.max(...extremes(mean).map(Math.abs), 1));
  return Int16Array.from(mean, (value) =>
    clamp(roundHalfToEven(Math.fround(value * gain)), -FULL_SCALE, FULL_SCALE - 1),
  );
}

// The samples at `rate`, and a note if they may not be those of `simulate`.
async function readSound(file, rate) {
  const [name, buffer] = [quoted(file.name), await file.arrayBuffer()];
  const wav = readWav(name, buffer);
  if (wav?.rate === rate) return { samples: asSamples(name, wav.channels), note: "" };
  const done = wav ? `resampled it from ${grouped(wav.rate)} to ${grouped(rate)} Hz` : "decoded it";
  const samples = asSamples(name, await readByBrowser(name, buffer, rate));
  return { samples, note: `The browser ${done}, so scores may differ a little from simulate's.` };
}
