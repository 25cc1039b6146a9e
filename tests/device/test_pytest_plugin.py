import subprocess
import sys
from pathlib import Path

import mcutrain
from mcutrain.device.emulators.catalogue import boot
from tests.device.models import claiming_to_be, two_layers

EXAMPLE = Path(__file__).parents[2] / "examples" / "hardware_tests"
EMULATED = ("--mcutrain-board", "pico", "--mcutrain-emulate")

SUITE = """
def test_board(mcutrain_device):
    mcutrain_device("model.json")
    mcutrain_device("model.json").assert_matches([[0] * 6, [200, 200, 0, -200, 0, 0], [-200] * 6])
"""


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_the_example_suite_passes_and_says_what_ran(tmp_path):
    result = run_pytest(tmp_path, EXAMPLE, *EMULATED)
    assert "4 passed" in result.stdout
    assert "models ran on an emulated RP2040" in result.stdout


def test_a_failure_shows_the_sample_both_outputs_and_the_layer(desk, tmp_path):
    two_layers().save(tmp_path / "model.json")
    (tmp_path / "test_board.py").write_text(SUITE)
    image = mcutrain.build(claiming_to_be(two_layers(), two_layers(2)), board="pico")
    desk.serve(boot(image.board, image.data), terminal := desk.terminal())
    options = ("--mcutrain-board=pico", f"--mcutrain-port={terminal.port}", "--mcutrain-no-flash")
    output = run_pytest(tmp_path, *options).stdout
    for words in ("First mismatch: sample", "device   ", "simulator  ", "differs in layer 2 of 2"):
        assert words in output


def test_a_suite_with_no_board_fails_and_is_not_skipped(tmp_path):
    (tmp_path / "test_board.py").write_text(SUITE)
    result = run_pytest(tmp_path)
    assert (result.returncode, "--mcutrain-board" in result.stdout) == (1, True)


def test_loading_the_plugin_imports_nothing_heavy():
    code = "import sys, mcutrain.pytest_plugin; print({'numpy', 'serial'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
