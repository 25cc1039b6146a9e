"""Emitted code against two rules of a Cortex-M that unicorn does not enforce."""

from dataclasses import replace

import pytest
from unicorn import UC_HOOK_MEM_READ, UC_HOOK_MEM_WRITE, arm_const

from benchmarks.rigs.on_boards import on_board
from mcutrain.codegen.c import Target
from mcutrain.codegen.c.kernels import choice
from mcutrain.device.emulators.catalogue import boot
from tests.codegen.backends import mismatches
from tests.codegen.test_kernels import kernel_cases

UNALIGNED = "ldm, stm, ldrd or strd at an unaligned address, which faults"
BELOW_STACK = "data below the stack pointer, which an interrupt would overwrite"
STACK_REACH_BYTES = 4096


def moves_several_words(first):
    return first & 0xF000 == 0xC000 or first & 0xFE00 == 0xE800


def pushes(first, second):
    """push, its wide form, and str or strd with `[sp, #-n]!`."""
    is_store = first == 0xF84D and second & 0xF00 == 0xD00
    return first & 0xFE00 == 0xB400 or first in (0xE92D, 0xE96D) or is_store


@pytest.fixture
def broken_rules(monkeypatch):
    """What the programs that `on_board` runs have done wrong."""
    broken = set()

    def on_access(core, access, address, *_):
        is_below = 0 < core.reg_read(arm_const.UC_ARM_REG_SP) - address < STACK_REACH_BYTES
        if is_below or address % 4:
            code = core.mem_read(core.reg_read(arm_const.UC_ARM_REG_PC), 4)
            first, second = memoryview(code).cast("H")
            if address % 4 and moves_several_words(first):
                broken.add(UNALIGNED)
            if is_below and not pushes(first, second):
                broken.add(BELOW_STACK)

    def watched(board, image):
        device = boot(board, image)
        device.core.hook_add(UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE, on_access)
        return device

    monkeypatch.setattr("benchmarks.rigs.on_boards.boot", watched)
    return broken


@pytest.mark.parametrize(
    ("core", "kernel"),
    [
        (core, kernel)
        for core, instructions in (("cortex-m0", "armv6m"), ("cortex-m4", "armv7em"))
        for kernel in choice.KERNELS[instructions]
    ],
    ids=lambda each: each if isinstance(each, str) else f"{each.__module__}.{each.__name__}",
)
def test_a_kernel_keeps_both_rules(core, kernel, broken_rules, monkeypatch):
    cases = kernel_cases(kernel, monkeypatch, seed=1, count=6)
    cases = [replace(case, inputs=case.inputs[:2]) for case in cases]
    assert mismatches(cases, Target(core), on_board(core)) == []
    assert broken_rules == set()


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("mov r0, #0x20000000; adds r0, #2; ldm r0!, {r1, r2}", UNALIGNED),
        ("mov r0, #0x20000000; adds r0, #2; ldrd r1, r2, [r0]", UNALIGNED),
        ("str r0, [sp, #-8]", BELOW_STACK),
    ],
)
def test_code_that_breaks_a_rule_is_caught(code, rule, broken_rules):
    program = (
        f'static void exercise_all(void) {{ __asm__ volatile("{code}" ::: "r0", "r1", "r2"); }}'
    )
    on_board("cortex-m4")({"cases.h": program}, [])
    assert broken_rules == {rule}
