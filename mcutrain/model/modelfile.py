"""Opening a model file, and choosing where to save one. See docs/reference/model-file.md."""

from mcutrain.files import PathLike, destination, read_file, refuse_overwriting, refuse_unwritable
from mcutrain.model import envelope
from mcutrain.model.model import Model
from mcutrain.program.operations.value import require

ModelLike = Model | PathLike
"""What public functions take for a model: the model itself, or its file."""


def load(path: ModelLike) -> Model:
    """Read a model file, check it, and prove its bounds again. A `Model` is returned as it is."""
    if isinstance(path, Model):
        return path
    return envelope.read(path, Model.from_json)


def check_destination(path: PathLike, *inputs: object) -> None:
    """Before a model is made, refuse a path where it could not be saved, or would replace data.

    Some inputs have no name of their own, such as the labels beside a file of images.
    """
    refuse_overwriting(path, *inputs)
    refuse_unwritable(path)
    reached = destination(path)
    if reached.is_file() and reached.suffix.lower() != ".json":
        require(
            read_file(reached, 1) in (b"{", b""),  # an empty file has nothing to lose
            f"{path} exists, and is not a model. Choose another name for the output.",
        )
