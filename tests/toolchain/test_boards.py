import json
from importlib.resources import files

import pytest

import mcutrain
from mcutrain.errors import McutrainError
from mcutrain.targets.boards import find_board
from mcutrain.toolchain.firmware import link_firmware
from tests.programs import random_network

PICO = (files("mcutrain._boards") / "pico.toml").read_text()
IDLE = {"main.c": "int main(void) { return 0; }"}


def own_board(folder, text):
    path = folder / "mine.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_a_board_is_found_however_its_name_is_typed():
    assert find_board("Pico").ram_bytes == 264 * 1024
    assert find_board("Cortex_M4").core == "cortex-m4"
    assert find_board("Nano 33 BLE").name == "nano33ble"
    assert find_board("ESP32S3").name == "esp32-s3"


def test_an_fqbn_names_any_board_and_a_known_one_keeps_its_core():
    choices = "esp32:esp32:esp32c3:CDCOnBoot=default,PartitionScheme=huge_app"
    assert (find_board(choices).core, find_board(choices).arduino_fqbn) == ("rv32imc", choices)
    assert find_board("esp32:esp32:esp32c6").core == "portable"


def test_an_esp32_keeps_its_usb_port_when_another_menu_is_chosen():
    board = find_board("esp32:esp32:esp32s3:PSRAM=opi")
    assert board.arduino_fqbn == "esp32:esp32:esp32s3:CDCOnBoot=cdc,PSRAM=opi"


def test_an_unknown_board_is_refused_with_the_known_ones():
    with pytest.raises(McutrainError, match=r'no board "pcio". Did you mean pico\? .* FQBN'):
        find_board("pcio")


def test_a_board_file_saved_on_windows_is_read(tmp_path):
    board = find_board(own_board(tmp_path, "\ufeff" + PICO.replace("\n", "\r\n")))
    assert (board.name, board.serial) == ("mine", find_board("pico").serial)


def test_a_title_and_a_core_are_enough_for_a_board_to_emit_for(tmp_path):
    board = find_board(own_board(tmp_path, 'title = "Mine"\ncore = "rv32imc"'))
    with pytest.raises(McutrainError, match="Use `mcutrain emit`"):
        link_firmware(board, IDLE)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ram_bytes =", "rom_bytes =", "unknown field `rom_bytes`"),
        ("270_336", '"264k"', "ram_bytes"),
        ("270_336", "-1", "ram_bytes"),
        ("270_336", "999_999", "more than the rp2040 has"),
        ("2_097_152", "4_000_000_000", "flash_bytes is more than"),
        ("cortex-m0plus", "cortex-m4", "has the core cortex-m0plus"),
        ('"RPI-RP2"', '"(RP"', "not a regular expression"),
        ("cortex-m0plus", "z80", "`core` must be one of"),
        ('chip = "rp2040"', 'chip = "../c"', "chip"),
        ('chip = "rp2040"', 'chip = "rp9"', '"rp9", which is unknown'),
        ("2e8a:000a", "2e8a", "usb_ids"),
        ("[serial]", "[serial", "line"),
        ("uart_tx_pin = 0", "", "lacks a setting.*uart_tx_pin"),
        ("uart_tx_pin = 0", "uart_tx_pin = 3", "uart_tx_pin must be 0, 12"),
        ("125_000_000", "200_000_000", "from 63 to 133"),
    ],
)
def test_a_faulty_board_file_gets_one_line_with_the_cause(tmp_path, old, new, cause):
    with pytest.raises(McutrainError, match=cause) as caught:
        link_firmware(find_board(own_board(tmp_path, PICO.replace(old, new))), IDLE)
    assert "\n" not in str(caught.value)


def test_a_users_own_board_is_built_and_emulated_at_a_rate_that_it_can_make(tmp_path, tool):
    tool("simavr")
    slow = (files("mcutrain._boards") / "nano.toml").read_text().replace("16_000", "8_000")
    with pytest.raises(McutrainError, match="try 57600"):
        link_firmware(find_board(own_board(tmp_path, slow)), IDLE)
    board = own_board(tmp_path, slow.replace("[serial]", "[serial]\nbaud = 57600"))
    assert mcutrain.verify(random_network(0, [3, 2]), board=board, emulate=True, samples=10)


def test_a_board_file_that_is_missing_or_not_text_is_named(tmp_path):
    for path in (tmp_path / "none.toml", own_board(tmp_path, b"\xff\xfe\x00")):
        with pytest.raises(McutrainError, match=path.name):
            find_board(path)


def test_the_boards_command_shows_memory_formats_and_evidence(cli):
    line = next(line for line in cli("boards").output.splitlines() if line.startswith("pico "))
    assert all(text in line for text in ("2,048 KiB", "264 KiB", "whole image run"))
    names = [board["name"] for board in json.loads(cli("boards", "--json").output)["boards"]]
    assert {"pico", "cortex-m4", "portable"} <= set(names)
