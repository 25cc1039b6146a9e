import pytest

from mcutrain.errors import McutrainError
from mcutrain.targets.cores import CORES
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c

SCRIPT = """ENTRY(reset) SECTIONS {
    .text 0x100 : { *(.text* .rodata* .srodata*) }
    .data 0x8000 : AT(0x1000) { *(.data* .sdata*) }
    .bss : { *(.bss* .sbss*) }
    /DISCARD/ : { *(.ARM.exidx*) }
}"""


def link(core="cortex-m0plus", cc=None, **sources):
    files = {f"{name}.c": text for name, text in sources.items()}
    return compile_c({**files, "link.ld": SCRIPT}, core, cc)


def frame(name, size, calls=""):
    body = f'char bytes[{size}]; {calls} __asm__ volatile("" : : "r"(bytes) : "memory");'
    return f"__attribute__((noinline)) void {name}(void) {{ {body} }}"


@pytest.mark.parametrize(
    ("core", "cc"),
    [*((name, core.gcc) for name, core in CORES.items()), ("cortex-m0plus", "arm-none-eabi-gcc")],
)
def test_the_stack_is_that_of_the_deepest_chain_of_calls_across_files(tool, core, cc):
    linked = link(
        core,
        cc and tool(cc),
        main="void near(void), far(void);" + frame("reset", 100, "near(); far();"),
        near=f"static {frame('leaf', 400)}" + frame("near", 8, "leaf();"),
        far=f"static {frame('leaf', 8)}" + frame("far", 600, "leaf();") + frame("unused", 2000),
    )
    assert 708 <= linked.stack_bytes("reset") <= 800


def test_calls_through_a_table_and_pushes_in_assembly_count_towards_the_stack():
    kernel = '__asm__("push {r4-r7, lr}\\n sub sp, #400\\n add sp, #400\\n pop {r4-r7, pc}");'
    linked = link(
        main=f"__attribute__((naked)) static void kernel(void) {{ {kernel} }}"
        "void (*volatile table[])(void) = {kernel}; void reset(void) { table[0](); }"
    )
    assert 420 <= linked.stack_bytes("reset") <= 440


def test_a_callback_counts_on_top_of_the_function_that_calls_it():
    callback = frame("callback", 300) + "void visit(void (*)(void));"
    linked = link(
        main=callback + frame("reset", 8, "callback(); visit(callback);"),
        visit=frame("visit", 200, "each();").replace("visit(void)", "visit(void (*each)(void))"),
    )
    assert 508 <= linked.stack_bytes("reset") <= 640


def test_variables_count_as_ram_and_their_first_values_as_flash():
    linked = link(
        main="volatile char set[8] = {1, 2}, clear[100]; void reset(void) { clear[0] = set[0]; }"
    )
    origin, contents = elf.flash_contents(linked.elf)
    assert (origin, contents[0x1000 - origin :]) == (0x100, bytes([1, 2, 0, 0, 0, 0, 0, 0]))
    assert elf.static_ram_bytes(linked.elf) == 108


@pytest.mark.parametrize("cc", [None, "arm-none-eabi-gcc"])
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("void reset(void) {\n return nothing; }", r"main\.c:2.*nothing"),
        ("void absent(void); void reset(void) { absent(); }", "undefined.*absent"),
    ],
)
def test_a_failed_build_gives_the_first_error_on_one_line(tool, cc, source, cause):
    with pytest.raises(McutrainError, match=cause) as caught:
        link(cc=cc and tool(cc), main=source)
    assert "\n" not in str(caught.value)


def test_a_missing_compiler_is_named():
    with pytest.raises(McutrainError, match='cannot find the compiler "no-such-gcc"'):
        link(cc="no-such-gcc", main="")
