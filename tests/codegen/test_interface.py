"""The header, as a user's program meets it."""

import subprocess

import numpy as np
import pytest

from benchmarks.rigs.networks import relu_network
from mcutrain.codegen.c import Target, emit_c
from mcutrain.errors import UsageError
from mcutrain.model import columns
from mcutrain.model.columns import Feature
from mcutrain.model.model import Model, Result
from mcutrain.program import fixedpoint
from mcutrain.program.graph import Program
from mcutrain.program.operations import Combine, Constant, Input, Join, Rescale, Take
from tests.codegen.backends import STRICT, compile_in
from tests.programs import as_model, random_stream

LABELS = ('say "hi"\\', "*/ #error /*", "??/", "naïve\n1", "naive 1", -3, 3, "温度")
FEATURES = (
    Feature("Temp (°C)", exponent=19),
    Feature("temp c"),
    Feature("*/", exponent=-7),
    Feature.of_categories("wind", ["NE", "ne", "%s"]),
    Feature("tiny", exponent=100),
)


def classifier():
    scaled = Rescale(Input(len(FEATURES)), -100, 100)
    scores = Take(scaled, np.arange(len(LABELS)) % len(FEATURES))
    return Model(Program(scaled, scores), "classify", FEATURES, (Result("class", 8),), LABELS)


def run_main(folder, compiler, models, body, given=b"", options=()):
    files = {}
    for name, model in models.items():
        files |= emit_c(model, name, Target()).files
    includes = "".join(f'#include "{name}.h"\n' for name in models)
    files["main.c"] = f"#include <stdio.h>\n{includes}int main(void) {{ {body} return 0; }}\n"
    sources = [name for name in files if name.endswith(".c")]
    flags = ("-std=c99", *STRICT, "-Wconversion", "-Wshadow", "-Wdouble-promotion")
    compile_in(folder, files, compiler, *flags, *options, *sources, "-o", "main")
    return subprocess.run(folder / "main", input=given, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    "command", ["gcc", "gcc -Ofast", "clang -O2 -ffast-math", "clang -Os -ffinite-math-only"]
)
def test_floats_are_encoded_exactly_as_on_the_host(command, tool, tmp_path):
    compiler, *options = command.split()
    rng = np.random.default_rng(0)
    edges = [0.5, 1.5, 0.49999997, 0.50000006, 2**23 - 0.5, 2**24 + 2, 2**30 - 64, 2**30, 0, np.nan]
    scaled = np.concatenate(
        [edges, np.negative(edges), rng.normal(0, 1, 999) * 9.0 ** rng.integers(-1, 11, 999)]
    )
    readings = np.ldexp(scaled[:, None], [-each.exponent for each in FEATURES]).astype(np.float32)
    readings[-3:] = [[3e38], [-3e38], [-np.nan]]
    body = """float reading[NET_INPUTS]; int32_t input[NET_INPUTS];
        while (fread(reading, sizeof reading, 1, stdin)) {
            net_encode(reading, input, 1);
            fwrite(input, sizeof input, 1, stdout);
        }"""
    models = {"net": classifier()}
    given = run_main(tmp_path, tool(compiler), models, body, readings.tobytes(), options)
    assert given == columns.encode(FEATURES, readings).tobytes()


def test_names_and_labels_stay_text(tool, tmp_path):
    body = """const float tied[NET_INPUTS] = {0, 9, 0, NET_CATEGORY_WIND_S, 0};
        for (int i = 0; i < NET_CLASSES; i++) printf("%s|", net_label(i));
        printf("%d %d %d %d", NET_INPUT_TEMP_C_AT_1, NET_SHIFT_TEMP_C, NET_CLASS_MINUS_3,
               net_classify_float(tied));"""
    given = run_main(tmp_path, tool("gcc"), {"net": classifier()}, body).decode()
    assert given == "".join(f"{label}|" for label in LABELS) + "1 19 5 1"


def test_extras_have_offsets_and_scales_and_can_reject(tool, tmp_path):
    scaled = Rescale(Input(2), -100, 100)
    decided = fixedpoint.step(Take(scaled, [0]), below=-1, above=1)
    model = Model(
        Program(scaled, Join([scaled, Constant(48), decided])),
        "classify",
        FEATURES[1:2] + FEATURES[3:4],
        (Result("class", 2),),
        ("a", "b"),
        (Result("confidence", scale=1 / 64), Result("class")),
    )
    body = """const float low[] = {-5, 0}, high[] = {5, 0}; float values[NET_OUTPUTS];
        net_run_float(high, values);
        printf("%d %d %g", net_classify_float(low) == NET_REJECTED, net_classify_float(high),
               (double)values[NET_OUTPUT_CONFIDENCE]);"""
    assert run_main(tmp_path, tool("gcc"), {"net": model}, body) == b"1 1 0.75"


@pytest.mark.parametrize(
    "command",
    [
        ("gcc", "-std=c99"),
        ("clang++", "-xc++", "-std=c++11"),
        ("arm-none-eabi-gcc", "-xc++", "-std=c++11", "-mcpu=cortex-m0plus", "-mthumb", "-flto"),
    ],
    ids=lambda command: command[0],
)
def test_two_models_link_from_two_files_without_a_library(command, tool, tmp_path):
    target = Target("cortex-m0plus", code_in_ram=True)
    files = emit_c(relu_network((12, 14, 3)), "first", target).files
    files |= emit_c(random_stream(0), "second", target).files
    both = '#include "first.h"\n#include "second.h"\nvoid use(int32_t *, int32_t *);\n'
    files["use.c"] = (
        both + "void use(int32_t *x, int32_t *y) { first_run(x, y); second_run(y, x); }"
    )
    files["main.c"] = (
        both
        + """second_state_t state; int32_t x[99], y[99];
        int main(void) { second_reset(&state); use(x, y); return second_push(&state, x, y); }"""
    )
    sources = [name for name in files if name.endswith(".c")]
    files = {name: text + "\n" for name, text in files.items()}
    flags = (*STRICT, "-O2", "-fno-exceptions", "-fno-stack-protector", "-nostdlib", "-Wl,-e,main")
    compile_in(tmp_path, files, tool(command[0]), *command[1:], *flags, *sources)


def test_the_arena_is_reused_along_a_chain():
    value = scaled = Rescale(Input(100), 0, 9)
    for _ in range(8):
        value = Combine("add", Take(value, np.roll(np.arange(100), 1)), Constant(1))
    header = emit_c(as_model(Program(scaled, value)), "net", Target()).files["net.h"]
    assert "uint8_t bytes[200];" in header


@pytest.mark.parametrize("name", ["", "9lives", "my-net", "_net", "réseau", "net\n"])
def test_a_name_must_be_a_c_name(name):
    with pytest.raises(UsageError, match="not a C name"):
        emit_c(classifier(), name, Target())
