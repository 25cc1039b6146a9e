"""Each kernel of the spectrum against the simulator, at the sizes that sound uses and others."""

import numpy as np
import pytest

from benchmarks.rigs.interpreters import UNIX_PORTS, module_text, on_unix
from benchmarks.rigs.networks import as_model
from benchmarks.rigs.spectra import hard_frames, spectrum_of
from mcutrain.codegen.c import Target, emit_c
from mcutrain.program.graph import Program
from mcutrain.program.operations import Join, Reduce, Spectrum
from mcutrain.program.operations.spectrum import linear_corners, mel_corners
from tests.codegen.backends import mismatches, on_cortex, on_host
from tests.codegen.cases import Case
from tests.codegen.test_micropython_conformance import calls, prepare

SHAPES = [(8, 16), (88, 128), (240, 256), (400, 512), (480, 512), (1024, 1024)]


def case_of(length, points):
    """Two frames, of which one starts within a word."""
    corners = mel_corners(points, 20, 8000, 0, 4000) if points > 16 else linear_corners(16, 2)
    spectrum = spectrum_of(length, points, corners, frames=2)
    spectrum = spectrum.replace(differences=points == 256)
    output = spectrum if points % 512 else Reduce("sum", spectrum, 1)
    model = as_model(Program(spectrum.source, output))
    return Case(f"frame{length}", model, hard_frames(length + 1, points))


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "portable"])
def test_c_equals_the_simulator_on_the_hardest_frames(core, tool, tmp_path):
    run = on_host(tool("gcc"), tmp_path) if core == "portable" else on_cortex(core)
    assert mismatches([case_of(*shape) for shape in SHAPES], Target(core), run) == []


@pytest.mark.parametrize("tier", ["plain", "viper"])
@pytest.mark.parametrize("port", UNIX_PORTS)
def test_micropython_equals_the_simulator_on_the_hardest_frames(tool, port, tier):
    for case in (case_of(88, 128), case_of(240, 256)):
        script = f"from model import *{prepare(case)}" + "".join(
            f"found = (found if {number} else []) + {call}\n"
            for number, call in enumerate(calls(case))
        )
        results = on_unix(
            tool(UNIX_PORTS[port]), module_text(case.model, tier), script + "print(found)"
        )
        assert np.array_equal(results, case.expected(()))


def test_spectra_of_one_kind_share_their_tables():
    first = spectrum_of(64, 64, linear_corners(64, 4), frames=3)
    second = Spectrum(first.source, 64, 64, first.corners, stride=2)
    text = emit_c(as_model(Program(first.source, Join([first, second]))), "net", Target()).files[
        "net.c"
    ]
    assert text.count("_window[64]") == 1
