"""What a shell is offered after Tab."""

import os
import subprocess
import sys

import pytest


def complete(line, folder):
    """What bash is offered, and the modules that were imported to find it."""
    shell = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split(" ")) - 1)}
    code = "from mcutrain.cli import main; main(prog_name='mcutrain')"
    finished = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", code],
        env={**os.environ, **shell, "_MCUTRAIN_COMPLETE": "bash_complete"},
        cwd=folder,
        capture_output=True,
        text=True,
        check=True,
    )
    return finished.stdout.split(), finished.stderr


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("mcutrain report m.json --bo", ["plain,--board"]),
        ("mcutrain build m.json --board un", ["plain,uno"]),
        ("mcutrain evaluate m.json digits5", ["plain,digits5x7"]),
        ("mcutrain evaluate m.json x", ["file,x"]),
        ("mcutrain plot m.json conf", ["plain,confusion"]),
        ("mcutrain info mod", ["file,mod"]),
    ],
)
def test_tab_offers_options_boards_data_sets_and_files(tmp_path, line, offered):
    (tmp_path / "x-axis.csv").touch()
    assert complete(line, tmp_path)[0] == offered


def test_tab_offers_commands_without_importing_them(tmp_path):
    offered, imports = complete("mcutrain em", tmp_path)
    assert (offered, "numpy" in imports) == (["plain,emit", "plain,emulate"], False)
