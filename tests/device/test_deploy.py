import json

import mcutrain


def test_one_command_trains_builds_and_verifies(cli, tmp_path):
    model = tmp_path / "xor.json"
    options = ("--board", "pico", "--emulate", "--hidden", 6, "--samples", 100, "-o", model)
    fields = json.loads(cli("deploy", "xor", *options, "--json").stdout)
    assert (fields["samples"], fields["mismatches"], fields["accuracy"]) == (100, 0, 1)
    assert fields["ran_on"] == "an emulated RP2040"
    assert min(fields["cycles"], fields["flash_bytes"], fields["ram_bytes"]) > 0

    rows = tmp_path / "rows.csv"
    rows.write_text("0,1\n1,NA\n" * 30)
    verdict = mcutrain.verify(model, board="pico", emulate=True, data=rows, samples=50)
    assert (verdict.samples, verdict.mismatches) == (70, 0)


def test_a_connected_board_is_flashed_and_verified(desk):
    pico = desk.pico()
    done = mcutrain.deploy("xor", board="pico", samples=50)
    assert done
    assert pico.flashed == [done.image.data]
    assert done.verification.ran_on == f"the device on {pico.port}"


def test_a_missing_board_is_reported_before_any_training(desk, cli, tmp_path):
    result = cli("deploy", "xor", "--board", "pico", "-o", tmp_path / "xor.json")
    assert (result.exit_code, "no Raspberry Pi Pico" in result.output) == (1, True)
    assert not (tmp_path / "xor.json").exists()
