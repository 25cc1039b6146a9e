"""Dense networks that outgrow a Pico's SRAM: cycles for each weight, with the waits for flash.

    python -m benchmarks.flash

Each is built as `verify` builds it, and every output is checked against the simulator.
"""

import msgspec

import mcutrain
from benchmarks.rigs.networks import dense_inputs, relu_network
from mcutrain.device.device import Device
from mcutrain.device.emulators.catalogue import boot
from mcutrain.targets.boards import find_board

MOST_CYCLES_A_WEIGHT = 6  # the target, for the first network on the Pico
NETWORKS = ((784, 340, 84, 10), (1024, 800, 200, 10))
PICO = find_board("pico")
BUILDS = {
    "speed": (PICO, "speed"),
    "size": (PICO, "size"),
    "speed, command 03h": (msgspec.structs.replace(PICO, quad_flash=False), "speed"),
}


def main():
    print("| Network | Build | Cycles | Waiting | Cycles a weight | RAM, kB |")
    print("| --- | --- | --- | --- | --- | --- |")
    for sizes in NETWORKS:
        model = relu_network(sizes)
        for title, (board, goal) in BUILDS.items():
            image = mcutrain.build(model, board=board, optimize=goal)
            with Device(model, boot(board, image.data)) as device:
                verdict = device.compare({"row": dense_inputs(sizes[0], rows=1)}, {})
            assert verdict, str(verdict)
            each = verdict.cycles / model.program.weight_count
            print(
                f"| {'-'.join(map(str, sizes))} | {title} | {verdict.cycles:,.0f} "
                f"| {verdict.flash_wait_cycles:,.0f} | {each:.1f} | {image.ram_bytes / 1000:.0f} |"
            )
    print(f"Target: at most {MOST_CYCLES_A_WEIGHT} cycles a weight in the first row.")


if __name__ == "__main__":
    main()
