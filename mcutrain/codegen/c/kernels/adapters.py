"""C around a kernel for one vector, which makes it serve a convolution or a `Requantise`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from mcutrain.codegen.c.kernels.layer import Kernel, Layer, Lines, Plan
from mcutrain.codegen.spelling import INT32, narrowest

PATCHES = "c/kernels/patches.c.j2"

# On a Cortex-M0+, as compiled.
_COPY_CYCLES, _BORDER_CYCLES = 5, 10  # for an element of a patch without padding, and with
_PATCH_CYCLES, _PATCH_LOOP_BYTES = 15, 200
_REQUANTISE_BYTES = 140


def adapted(kernel: Kernel, can_requantise: Callable[[Layer], bool] | None = None) -> Kernel:
    """A kernel for any layer without groups, from one that knows only vectors. C does the
    requantising, unless `can_requantise` says that the kernel does."""

    def plans(layer: Layer) -> Iterable[Plan]:
        if layer.requantise and not (can_requantise and can_requantise(layer)):
            return _over_sums(kernel, layer)
        return kernel(layer)

    return by_patch(plans)


def by_patch(kernel: Kernel) -> Kernel:
    """A kernel for any layer without groups, from one for layers without a `geometry`."""

    def plans(layer: Layer) -> Iterator[Plan]:
        if not layer.geometry:
            yield from kernel(layer)
        elif layer.geometry.groups == 1:
            patch = patch_of(layer)
            yield from (over_patches(layer, patch, plan) for plan in kernel(patch))

    return plans


def patch_of(layer: Layer) -> Layer:
    """The job for one patch of a convolution."""
    if not (image := layer.geometry):
        return layer
    patch = replace(layer, name=f"{layer.name}_patch", geometry=None, output_pitch=None)
    if image.is_padded and image.padding_value:
        patch = replace(patch, input_type=narrowest(layer.inputs))
    # A patch with padding is laid out like the image, in scratch that C lets hold bytes.
    is_like = patch.input_type == layer.input_type and image.span <= image.line
    if not image.is_padded or (is_like and patch.input_type.size == 1):
        return replace(patch, lines=Lines(image.span, image.line))
    return patch


def over_patches(layer: Layer, patch: Layer, plan: Plan) -> Plan:
    """A kernel that reads lines where they lie is given a copy only of a patch with padding in it.
    That copy has its lines as far apart as the image's."""
    image = layer.geometry
    assert image
    in_place = plan.in_place or (image.patch_height == 1 and not image.is_padded)
    borders = image.pixels - image.inner_pixels
    copying = borders * _BORDER_CYCLES + (0 if in_place else image.inner_pixels * _COPY_CYCLES)
    spread = (image.patch_height - 1) * image.line + image.span if in_place and borders else 0
    return Plan(
        PATCHES,
        {"in_place": in_place},
        cycles=image.pixels * (plan.cycles + _PATCH_CYCLES) + copying * image.taps * image.channels,
        code_bytes=plan.code_bytes + _PATCH_LOOP_BYTES,
        weight_bytes=plan.weight_bytes,
        stack_bytes=plan.stack_bytes + (0 if in_place else layer.columns * patch.input_type.size),
        scratch_bytes=plan.scratch_bytes + spread,
        lead=layer.pixel_lead,
        loop_bytes=plan.flash_bytes,
        inner=(patch, plan),
    )


def _over_sums(kernel: Kernel, layer: Layer) -> Iterator[Plan]:
    sums = replace(layer, name=f"{layer.name}_sums", output_type=INT32, requantise=None, lines=None)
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
