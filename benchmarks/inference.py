"""Cortex-M0+ cycles, flash and RAM of whole inferences, beside peers built in the same run.

    python -m benchmarks.inference [random trained narrow size peers shapes]

`peers` needs arm-none-eabi-gcc. docs/results.md has the method.
"""

from functools import cache
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import mcutrain
from benchmarks.rigs.metering import PICO, SMALL, measure_model
from benchmarks.rigs.networks import dense_inputs, relu_network
from benchmarks.rigs.rp2040 import measure
from benchmarks.running import run_parts
from mcutrain.codegen.c import estimate
from mcutrain.data.builtin import noisy_digits
from mcutrain.program import simulator
from mcutrain.program.operations import Rescale

# The fewest cycles among CMSIS-NN, NNoM, TinyMaix, BitNetMCU, emlearn and a textbook layer.
BEST_PEER = {
    (35, 16, 10): 6_056,
    (64, 32, 10): 17_741,
    (16, 16, 8, 1): 3_185,
    (256, 128, 16, 10): 236_219,
}


def show(title, sizes, measured, note=""):
    gain = BEST_PEER[sizes] / measured.cycles
    print(
        f"{title:22} {'-'.join(map(str, sizes)):14} {measured.cycles:11,.0f} cycles {gain:5.2f}x"
        f" {measured.flash_bytes:8,} B flash {measured.ram_bytes:6,} B RAM  {note}",
        flush=True,
    )
    return gain


def compare(title, make, goal=None, target=PICO, shapes=tuple(BEST_PEER)):
    """`make(sizes)` gives a model and raw inputs."""
    gains = []
    for sizes in shapes:
        model, raw = make(sizes)
        expected = estimate(model, target)
        kernels = " ".join(s.kernel.removeprefix("armv6m_") for s in expected.steps if s.kernel)
        note = f"{kernels}; estimated {expected.infer_cycles:,}"
        note += f"; with scaling {measure_model(model, target, raw, 'run').cycles:,.0f}"
        kept = tuple(layer.size for layer in model.program.layers)
        if kept != sizes[1:]:
            note += f"; training kept {kept} units"
        if model.scores:
            score = "accuracy" if model.classes else "rmse"
            note += f"; {model.training['recipe']['pruned']:.0%} pruned"
            note += f"; test {score} {model.scores[score]:.4f}"
        gains.append(show(title, sizes, measure_model(model, target, raw), note))
    mean = geometric_mean(gains)
    verdict = f", target {goal}x {'met' if mean >= goal else 'MISSED'}" if goal else ""
    print(f"{title:22} geometric mean {mean:.2f}x{verdict}\n")


def random_weights(bits=8, activation_bits=8):
    peak = 2 ** (activation_bits - 1) - 1
    return lambda sizes: (
        relu_network(sizes, bits, activation_bits),
        dense_inputs(sizes[0], peak=peak),
    )


@cache
def trained_weights(bits, **options):
    """Trained on noisy resamplings of scikit-learn's digits, so that no input is idle."""

    @cache
    def make(sizes):
        from scipy.ndimage import zoom
        from sklearn.datasets import load_digits

        digits = load_digits()
        height = {35: 7, 64: 8, 16: 4, 256: 16}[sizes[0]]
        pixels = zoom(digits.images, (1, height / 8, sizes[0] / height / 8), order=1)
        pixels = pixels.reshape(-1, sizes[0])
        pixels += np.random.default_rng(0).normal(0, 1, pixels.shape)
        task = "classify" if sizes[-1] > 1 else "regress"
        hidden = sizes[1:-1]
        model = mcutrain.train(
            pixels, digits.target, task=task, hidden=hidden, bits=bits, **options
        )
        return model, model.encode(pixels[:16])

    return make


def digit_demo(_):
    model = mcutrain.train("digits5x7", hidden=(16,))
    return model, model.encode(noisy_digits(50, seed=1).readings)


def textbook_source(model):
    """Two loops a layer with constant sizes. The macros FLASH and UNROLL are left to the flags."""
    program, text, calls, source = model.program, "#include <stdint.h>\n", "", "input"
    rescales = {step.source: step for step in program.infer.steps if isinstance(step, Rescale)}
    for index, layer in enumerate(program.layers):
        rescale, (rows, columns) = rescales.get(layer), layer.weights.shape
        arrays = {"int8_t w": layer.weights.ravel(), "int32_t b": layer.bias}
        finish, result = "", "output"
        if rescale:
            arrays |= {"int32_t h": rescale.high, "int32_t m": rescale.multiplier}
            arrays |= {"uint8_t s": rescale.shift}
            finish = f"""if (sum < 0) sum = 0; if (sum > h{index}[r]) sum = h{index}[r];
                sum = (sum * m{index}[r] + ((int32_t)1 << s{index}[r] >> 1)) >> s{index}[r];"""
            result = f"a{index}"
            calls += f"uint8_t {result}[{rows}];"
        for name, values in arrays.items():
            text += f"static const FLASH {name}{index}[] = {{{','.join(map(str, values))}}};\n"
        calls += f"""for (int r = 0; r < {rows}; r++) {{
            int32_t sum = b{index}[r];
            const FLASH int8_t *w = w{index} + r * {columns};
            UNROLL for (int c = 0; c < {columns}; c++) sum += w[c] * {source}[c];
            {finish} {result}[r] = sum;
        }}"""
        source = result
    return f"{text}void infer(const int8_t *input, int32_t *output) {{{calls}}}\n"


ARM_SETTINGS = [
    (cc, ["-DFLASH=", f'-DUNROLL=_Pragma("GCC unroll {count}")'])
    for cc in (None, "arm-none-eabi-gcc")
    for count in (16, 64)
]


def textbook(model, raw, meter=measure, settings=ARM_SETTINGS):
    """At the best of several compilers and flags."""
    program, files = model.program, {"net.c": textbook_source(model)}
    scaled = simulator.trace([program.scaled], raw)[0].astype(np.int8)
    results = [meter(files, "infer", scaled[:2], program.output.size, *each) for each in settings]
    assert all(np.array_equal(each.outputs, simulator.run(program, raw[:2])) for each in results)
    return min(results, key=lambda each: each.cycles)


def emlearn_network(model, raw):
    """The same layers in emlearn's floating point, which is its only working form of an MLP."""
    with np.errstate():  # importing emlearn makes every underflow an error
        import emlearn
        from emlearn.net import c_generate_net_loadable

    layers = model.program.layers
    weights = [layer.weights.T / 1000 for layer in layers]
    activations = ["relu"] * (len(layers) - 1) + ["identity"]
    text = c_generate_net_loadable(activations, weights, [e.bias / 1000 for e in layers], "net")
    count, outputs = layers[0].source.size, layers[-1].size
    text += f"""
        void infer(const float *input, float *output) {{
            eml_net_infer(&net, input, {count});
            for (int i = 0; i < {outputs}; i++) output[i] = net.activations2[i];
        }}"""
    inputs = (raw[:1] / 127).astype("<f4")
    flags = ["-w", "-I", str(Path(emlearn.includedir)), "-DEML_LOG_ENABLE=0"]
    # Its headers want a C library, of which ReLU layers call nothing.
    files = dict.fromkeys(("stdlib.h", "stdio.h", "string.h"), "#include <stddef.h>\n")
    files["math.h"] = "#define NAN 0\n#define INFINITY 1e38f\n"
    flags += [f"-D{name}(x)=x" for name in ("expf", "logf", "tanhf")]
    measured = measure(
        files | {"net.c": text}, "infer", inputs, outputs, "arm-none-eabi-gcc", flags
    )
    expected = inputs
    for depth, layer in enumerate(layers, 1):
        expected = (expected @ layer.weights.T + layer.bias) / 1000
        expected = expected.clip(0) if depth < len(layers) else expected
    assert np.allclose(measured.outputs.view("<f4"), expected, atol=1e-3)
    return measured


def peers():
    for title, build in (("textbook", textbook), ("emlearn", emlearn_network)):
        for sizes in BEST_PEER:
            show(title, sizes, build(*random_weights()(sizes)))
        print()


def unseen_shapes():
    rng = np.random.default_rng(2024)
    return [
        (int(rng.integers(8, 130)), *rng.integers(6, 50, rng.integers(1, 3)), rng.integers(1, 13))
        for _ in range(20)
    ]


def shapes():
    """The gain over the textbook layer on shapes that nothing was tuned to."""

    def gain(sizes):
        model, raw = random_weights()(sizes)
        return textbook(model, raw).cycles / measure_model(model, PICO, raw).cycles

    known, gains = geometric_mean(map(gain, BEST_PEER)), [gain(sizes) for sizes in unseen_shapes()]
    print(
        f"over the textbook layer: {known:.2f}x on the four shapes, {geometric_mean(gains):.2f}x on"
        f" 20 others (least {min(gains):.2f}x), target 85% of the first"
    )


def trained():
    compare("trained, 8 bits", trained_weights(8), 3)
    compare("trained, for size", trained_weights(8), 2, SMALL, [(64, 32, 10)])
    compare("trained, 4 bits", trained_weights(4), 4)
    compare("4 bits, not pruned", trained_weights(4, skip="prune"), 4.2)
    compare("5x7 digit demo", digit_demo, 4, shapes=[(35, 16, 10)])


def narrow():
    compare("random, 4 bits", random_weights(4))
    compare("random, 2 bits", random_weights(2))
    compare("4 bits, for size", random_weights(4), target=SMALL)
    compare("2 bits, for size", random_weights(2), target=SMALL)
    compare("12-bit activations", random_weights(8, 12))


PARTS = {
    "random": lambda: compare("random, 8 bits", random_weights(), 2.5),
    "size": lambda: compare("random, for size", random_weights(), target=SMALL),
    "narrow": narrow,
    "trained": trained,
    "peers": peers,
    "shapes": shapes,
}

if __name__ == "__main__":
    run_parts(PARTS)
