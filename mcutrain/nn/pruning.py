"""How much of a first layer to prune. A Cortex-M0+ spends nothing on a pair of zero weights."""

from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.network import Network

_SHARES = (0.5, 0.25)
_FEWEST_INPUTS = 16
_MOST_HARM = 0.03  # of the loss


def shares(network: Network, inputs: Fixed) -> tuple[float, ...]:
    """The shares of pairs to try, in order. None where zeros would save no time."""
    has_no_zero = network.layers[0].width == 2
    is_added = inputs.value.bounds.magnitude == 1  # flags need no multiplication to begin with
    return () if has_no_zero or is_added or inputs.value.size < _FEWEST_INPUTS else _SHARES


def is_harmless(losses: Matrix, pruned_losses: Matrix) -> bool:
    """Whether held-out rows' losses rose by less than a standard error, and by little."""
    harm = pruned_losses - losses
    return bool(harm.mean() <= min(harm.std() / len(harm) ** 0.5, _MOST_HARM * losses.mean()))
