"""A dense layer with its first blocks of rows in SRAM, and the others in a slow flash.

Where the program lends a DMA channel, those come a few blocks at a time into two buffers. While
one fills, the core does the blocks in the other and a share of those in SRAM. A burst takes 4
cycles a byte on a Pico and the arithmetic about 3, so half in SRAM hides the flash.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from mcutrain.codegen.c.kernels.armv6m.packed import PackedLoop
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table

_LEAST_BURST_BYTES = 4096  # the calls around it then take about 2% of its time
_MOST_BURST_BYTES = 16_384
_SHARES = 32  # of a layer, by which its part in SRAM can grow
_TURN_CYCLES, _LOOP_BYTES, _LOOP_STACK_BYTES = 220, 200, 40


@dataclass(frozen=True, eq=False)
class Split:
    """`kept` of a layout's blocks are in SRAM."""

    layout: PackedLoop
    kept: int

    @property
    def left(self) -> int:
        """The blocks in flash."""
        return self.layout.blocks - self.kept

    @property
    def burst(self) -> int:
        """The blocks that one turn takes from flash."""
        return min(-(-_LEAST_BURST_BYTES // (4 * self.layout.block_words)), self.left)

    @property
    def turns(self) -> int:
        """The number of bursts."""
        return -(-self.left // self.burst)

    @property
    def tables(self) -> tuple[Table, Table]:
        """The constants in SRAM, and those in flash."""
        table, border = self.layout.table, self.kept * self.layout.block_words
        kept = Table.of_words(f"{table.name}_kept", table.values[:border])
        return kept, Table.of_words(table.name, table.values[border:])

    def streamed_cycles(self, block_cycles: float, burst_cycles: int) -> int:
        """Each turn lasts as long as its burst, or as the arithmetic beside it."""
        fetching = self.left * self.layout.block_words * 4 * burst_cycles / self.turns
        buffered = self.left * block_cycles / self.turns
        share, longer_turns = divmod(self.kept, self.turns)
        shorter, longer = (max(fetching, buffered + n * block_cycles) for n in (share, share + 1))
        first = max(fetching, share * block_cycles)  # which has no buffer to work on yet
        later = longer_turns * longer + (self.turns - 1 - longer_turns) * shorter
        return round(first + later + buffered) + _TURN_CYCLES * self.turns


def plans(layer: Layer, whole: Plan, miss_cycles: int, burst_cycles: int | None) -> Iterator[Plan]:
    """Splits of a plan that reads its blocks once, keeping more and more of them. Cycles are those
    with DMA, if the flash has bursts."""
    if layer.pixels > 1:
        return
    if whole.inner:
        part, own = whole.inner
        for plan in plans(part, own, miss_cycles, burst_cycles):
            yield replace(_left_in_flash(whole, plan, own), inner=(part, plan))
    layout = whole.context.get("layout")
    if not isinstance(layout, PackedLoop) or layout.blocks == 1:
        return
    block_bytes = 4 * layout.block_words
    for kept in sorted({layout.blocks * share // _SHARES for share in range(_SHARES)}):
        split, left = Split(layout, kept), whole.weight_bytes - kept * block_bytes
        # Through the cache, the weights of an input of 0 are never read.
        cycles, buffer_bytes = whole.cycles + round(miss_cycles * left * layer.density), 0
        if burst_cycles and block_bytes <= _MOST_BURST_BYTES:
            cycles = split.streamed_cycles(whole.cycles / layout.blocks, burst_cycles)
            buffer_bytes = 2 * split.burst * block_bytes
        yield replace(
            whole,
            context={**whole.context, "split": split},
            cycles=cycles,
            code_bytes=whole.code_bytes + _LOOP_BYTES,
            stack_bytes=whole.stack_bytes + _LOOP_STACK_BYTES,
            left_in_flash=left,
            buffer_bytes=buffer_bytes,
        )


def _left_in_flash(outer: Plan, inner: Plan, before: Plan) -> Plan:
    """The costs of `outer`, once the plan that it calls is split. Its own tables stay in flash."""
    return replace(
        outer,
        cycles=outer.cycles + inner.cycles - before.cycles,
        code_bytes=outer.code_bytes + _LOOP_BYTES,
        stack_bytes=outer.stack_bytes + _LOOP_STACK_BYTES,
        left_in_flash=outer.weight_bytes - inner.kept_bytes,
        buffer_bytes=inner.buffer_bytes,
    )
