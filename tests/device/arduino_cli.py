"""A stand-in for arduino-cli, run as a program. It builds a sketch for this computer.

It takes only flags that the real one has, and replies as that does, after these files of its source
at 1.5: `internal/cli/compile/compile.go`, `upload/upload.go`, `feedback/feedback.go`,
`commands/service_compile.go`, `service_upload.go`, and `internal/arduino/builder/sizer.go`.
The folder `$ARDUINO_STAND_IN` holds `state.json`, and gets `calls.txt` and what is `flashed`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ARDUINO_H = """#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
struct Stream {
    void begin(unsigned long) {}
    int available();
    int read();
    size_t write(const uint8_t *bytes, size_t count);
    template <class... Values> void print(Values...) {}
    template <class... Values> void println(Values...) {}
};
extern Stream Serial;
#ifdef ESP32
extern Stream Serial0;
extern struct Esp { uint32_t getCycleCount(); } ESP;
#endif
"""
# The host is plugged into an ESP32's UART, and into the only port of any other board.
CORE = """#include <unistd.h>
void setup(), loop();
Stream Serial;
#if defined(ESP32) && ARDUINO_USB_CDC_ON_BOOT
Stream Serial0, *plugged = &Serial0;
#else
Stream *plugged = &Serial;
#endif
#ifdef ESP32
Esp ESP;
uint32_t Esp::getCycleCount() { static uint32_t cycles; return cycles += 7; }
#endif
int Stream::available() { return this == plugged; }
int Stream::read() {
    uint8_t byte;
    if (this != plugged) return -1;
    if (::read(0, &byte, 1) != 1) exit(0);
    return byte;
}
size_t Stream::write(const uint8_t *bytes, size_t count) {
    return this == plugged ? ::write(1, bytes, count) : 0;
}
int main() { setup(); for (;;) loop(); }
"""


def parse():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    actions = parser.add_subparsers(dest="action", required=True)
    for action, flags in (
        ("compile", ("--library", "--output-dir")),
        ("upload", ("--port", "--input-dir")),
    ):
        command = actions.add_parser(action, allow_abbrev=False)
        command.add_argument("sketch", nargs="?", default=".")
        command.add_argument("--json", action="store_true", required=True)
        for flag in ("--fqbn", *flags):
            command.add_argument(flag, required=True)
    return parser.parse_args()


def finish(reply, stream=sys.stdout):
    print(json.dumps(reply, indent=2), file=stream)
    sys.exit(1 if "error" in reply else 0)


def compile_sketch(arguments, state):
    reply = {"compiler_out": "", "compiler_err": "", "builder_result": None, "upload_result": {}}

    def fail(cause):
        finish(reply | {"success": False, "error": f"Error during build: {cause}"})

    platform = ":".join(arguments.fqbn.split(":")[:2])
    if platform in state.get("missing", ()):
        fail(f"Platform '{platform}' not found: platform not installed\nTry running ...")
    reply["builder_result"] = {"build_path": "/cache/sketches/0"}
    if "linker" in state:
        reply["compiler_err"] = state["linker"]
        fail("exit status 1")
    (library,) = map(Path, arguments.library.split(","))
    sketch, output = Path(arguments.sketch), Path(arguments.output_dir)
    main = f"{sketch.name}.ino"
    assert (library / "library.properties").exists()
    output.mkdir(exist_ok=True)
    Path("Arduino.h").write_text(ARDUINO_H)
    Path("core.cpp").write_text(CORE)
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{library}/src", "-o", f"{output}/{main}.elf"]
    flags += ["-DESP32"] if platform == "esp32:esp32" else []
    flags += ["-DARDUINO_USB_CDC_ON_BOOT=1"] if "CDCOnBoot=cdc" in arguments.fqbn else []
    subprocess.run(["gcc", "-c", *library.glob("src/*.c"), "-o", "library.o"], check=True)
    sources = ["library.o", "-include", "Arduino.h", "core.cpp", "-xc++", sketch / main]
    subprocess.run(["g++", *flags, *sources], check=True)

    used, most = state.get("flash", (90_000, 983_040))
    reply["compiler_out"] = (
        f"Sketch uses {used} bytes ({100 * used // most}%) of program storage space. "
        f"Maximum is {most} bytes.\n"
    )
    if used > most:
        fail("text section exceeds available space in board")
    shutil.copy(output / f"{main}.elf", output / f"{main}.bin")
    for ending in ("bootloader.bin", "merged.bin") if platform == "esp32:esp32" else ("hex",):
        (output / f"{main}.{ending}").write_text(ending)
    reply["builder_result"]["executable_sections_size"] = [
        {"name": "text", "size": used, "max_size": most},
        {"name": "data", "size": 45_056, "max_size": 262_144},
    ]
    finish(reply | {"success": True})


def upload(arguments, state, home):
    if "uploader" in state:
        output = {"stdout": "esptool v5\n", "stderr": state["uploader"]}
        error = "Failed uploading: uploading error: exit status 2"
        finish({"error": error, "output": output}, sys.stderr)
    if "printed" in state:  # by an uploader that fails, but exits with 0
        finish({"stdout": state["printed"], "stderr": ""})
    (program,) = Path(arguments.input_dir).glob("*.ino.bin")
    if arguments.fqbn.startswith("esp32:"):
        assert program.with_suffix(".bootloader.bin").exists()
    shutil.copy(program, home / "draft")
    (home / "draft").chmod(0o700)
    (home / "draft").rename(home / "flashed")
    port = {"address": state.get("reported", arguments.port), "protocol": "serial"}
    finish({"stdout": "", "stderr": "", "updated_upload_port": port})


def main():
    home, arguments = Path(os.environ["ARDUINO_STAND_IN"]), parse()
    with (home / "calls.txt").open("a") as calls:
        print(arguments.action, arguments.fqbn, getattr(arguments, "port", ""), file=calls)
    state = json.loads((home / "state.json").read_text())
    if arguments.action == "compile":
        compile_sketch(arguments, state)
    else:
        upload(arguments, state, home)


if __name__ == "__main__":
    main()
