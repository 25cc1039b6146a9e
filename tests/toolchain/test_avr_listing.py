"""Which accesses to a large stack frame are made to keep r0. Codegen's tests run the result."""

import pytest

from mcutrain.errors import McutrainError
from mcutrain.toolchain.avr_listing import mended

FAR = "in r0, 63|adiw r28, 9|ldd r30, Y+62|sbiw r28, 9|out 63, r0"


def listing(text):
    lines = text.replace("FAR", FAR).split("|")
    return "".join(
        f"{line}\n" if line.endswith(":") else "\t" + line.replace(" ", "\t", 1) + "\n"
        for line in lines
    )


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("mul r24, r18|FAR|FAR|mov r6, r0|FAR|ret", 2),
        ("FAR|brlo .L1|ret|.L1:|add r6, r0|ret", 1),
        (".L1:|mov r6, r0|mul r2, r3|FAR|rjmp .L1", 1),
        ("FAR|sbrc r2, 0|ret|mov r6, r0", 1),
        ("FAR|ijmp", 1),
        ("FAR|mul r2, r3|mov r6, r0|ret", 0),
        ("FAR|rjmp .L1|mov r6, r0|.L1:|in r0, 63|cli|out 63, r0|ret", 0),
        (".L1:|FAR|brne .L1|ret", 0),
    ],
)
def test_only_an_access_that_would_overwrite_a_product_is_moved(text, count):
    before, after = listing(text), mended(listing(text))
    assert after.count(listing("push r0|FAR|pop r0|ret")) == after.count("\tcall\t") == count
    assert after.count("ldd") == before.count("ldd")


def test_an_access_that_ends_in_another_is_not_let_through():
    shared = "in r0, 63|adiw r28, 9|ldd r30, Y+62|sbiw r28, 9|rjmp .L1|FAR|mov r6, r0"
    with pytest.raises(McutrainError, match="avr-gcc"):
        mended(listing(shared))
