"""The order of the passes."""

from collections.abc import Sequence
from functools import partial, reduce

from mcutrain.codegen.entry_points import entry_points
from mcutrain.codegen.passes.channels import remove_dead_channels
from mcutrain.codegen.passes.graph import Graph, Pass
from mcutrain.codegen.passes.running_sums import keep_running_sums
from mcutrain.codegen.passes.simplifying import simplify
from mcutrain.codegen.passes.subexpressions import share_subexpressions
from mcutrain.program.graph import Program


def optimised(program: Program, own: Sequence[Pass], multiple: int = 1) -> dict[str, Graph]:
    """Each routine after the passes that every back end wants, and then a back end's `own`.

    Its kernels like a number of channels to be a `multiple`.
    """
    passes: Sequence[Pass] = (
        keep_running_sums,
        share_subexpressions,
        partial(remove_dead_channels, multiple=multiple),
        simplify,
        share_subexpressions,
        *own,
    )
    return {
        name: reduce(lambda graph, each: each(graph), passes, graph)
        for name, graph in entry_points(program).items()
    }
