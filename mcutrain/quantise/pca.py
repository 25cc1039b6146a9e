"""Principal components of the scaled inputs, as a step before any family."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mcutrain.errors import McutrainError, counted
from mcutrain.nn.graph import Matrix
from mcutrain.program.operations import Floats
from mcutrain.quantise.tensor import QuantisedTensor
from mcutrain.quantise.weights import weighted_sums


def principal_axes(points: Matrix, count: int) -> tuple[Floats, Floats]:
    """Up to `count` unit vectors as rows, the widest first, and the variance along each."""
    centred = points - points.mean(axis=0)
    variances, vectors = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(points))
    axes = vectors.T[::-1][:count]
    # An eigenvector's sign differs from one LAPACK to another.
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    return axes * signs[:, None], variances[::-1][:count].clip(0)


def fit_projection(
    inputs: QuantisedTensor, components: int
) -> Callable[[QuantisedTensor, int], QuantisedTensor]:
    """The step that takes these inputs, at any width, to components of so many bits.

    A dense layer on the result folds the step into its own weights where that needs fewer.
    """
    if components > inputs.value.size:
        raise McutrainError(
            f"--pca {components} asks for more components than the "
            f"{counted(inputs.value.size, 'input')} "
            "that vary. Choose fewer."
        )
    axes, _ = principal_axes(inputs.reals, components)
    shift = -axes @ inputs.reals.mean(axis=0)

    def project(source: QuantisedTensor, bits: int) -> QuantisedTensor:
        projected = weighted_sums(source, axes, shift, bits).narrowed(bits)
        return replace(projected, linear_in=(source, axes, shift))

    return project
