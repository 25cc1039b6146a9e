"""C around a kernel for one vector, which makes it serve a convolution or a `Requantise`."""

from collections.abc import Iterator
from dataclasses import replace

from mcutrain.codegen.c.kernels.layer import Kernel, Layer, Lines, Plan
from mcutrain.codegen.spelling import INT32, narrowest

# On a Cortex-M0+, as compiled.
_COPY_CYCLES, _PATCH_CYCLES, _PATCH_LOOP_BYTES = 5, 15, 200
_REQUANTISE_BYTES = 140


def adapted(kernel: Kernel) -> Kernel:
    """A kernel for any layer without groups, from one that only knows vectors and `rescale`."""
    return by_patch(_requantising(kernel))


def by_patch(kernel: Kernel) -> Kernel:
    """A kernel for any layer without groups, from one for layers without a `geometry`."""

    def plans(layer: Layer) -> Iterator[Plan]:
        if not (image := layer.geometry):
            yield from kernel(layer)
        elif image.groups == 1:
            patch = replace(layer, name=f"{layer.name}_patch", geometry=None)
            if not image.is_padded:
                patch = replace(patch, lines=Lines(image.span, image.line))
            elif image.padding_value:
                patch = replace(patch, input_type=narrowest(layer.inputs))
            yield from (_over_patches(layer, patch, plan) for plan in kernel(patch))

    return plans


def _over_patches(layer: Layer, patch: Layer, plan: Plan) -> Plan:
    is_contiguous = patch.lines is not None and patch.lines.length == patch.columns
    copied = 0 if plan.in_place or is_contiguous else layer.columns
    return Plan(
        "c/kernels/patches.c.j2",
        {"is_contiguous": is_contiguous},
        cycles=layer.pixels * (plan.cycles + _PATCH_CYCLES + _COPY_CYCLES * copied),
        code_bytes=plan.code_bytes + _PATCH_LOOP_BYTES,
        weight_bytes=plan.weight_bytes,
        stack_bytes=plan.stack_bytes + copied * patch.input_type.size,
        scratch_bytes=plan.scratch_bytes,
        lead=layer.pixel_lead,
        inner=(patch, plan),
    )


def _requantising(kernel: Kernel) -> Kernel:
    def plans(layer: Layer) -> Iterator[Plan]:
        if not layer.requantise:
            yield from kernel(layer)
            return
        sums = replace(
            layer, name=f"{layer.name}_sums", output_type=INT32, requantise=None, lines=None
        )
        for plan in kernel(sums):
            yield Plan(
                "c/kernels/sums.c.j2",
                {},
                cycles=plan.cycles + layer.rows * layer.scaling_cycles,
                code_bytes=plan.code_bytes + _REQUANTISE_BYTES,
                weight_bytes=plan.weight_bytes + layer.scaling_bytes,
                stack_bytes=plan.stack_bytes,
                scratch_bytes=4 * layer.rows,
                inner=(sums, plan),
            )

    return plans
