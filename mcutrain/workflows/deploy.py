"""`deploy`: from a table of readings to firmware that is shown to equal the simulator."""

from dataclasses import dataclass
from typing import Any, Unpack

from mcutrain.data.sound.clips import Clips
from mcutrain.device import connection, verification
from mcutrain.device.comparison import Verification
from mcutrain.errors import McutrainError
from mcutrain.files import PathLike, refuse_overwriting
from mcutrain.metrics.scores import score_line
from mcutrain.model.model import Model
from mcutrain.progress import Progress, silent
from mcutrain.targets.boards import BoardLike, find_board
from mcutrain.toolchain.build import build, build_to_emulate
from mcutrain.toolchain.image import Image
from mcutrain.workflows.keywords import TrainOptions, spelled_out
from mcutrain.workflows.train import Trained, run_training


@dataclass(frozen=True)
class Deployment:
    """What each step gave. It is true if the device passed."""

    trained: Trained
    image: Image
    verification: Verification

    def __bool__(self) -> bool:
        return bool(self.verification)


@spelled_out
def deploy(
    data: Any,
    y: Any = None,
    *,
    board: BoardLike,
    port: str | None = None,
    drive: PathLike | None = None,
    emulate: bool = False,
    output: PathLike | None = None,
    samples: int | None = None,
    format: str = "c",
    optimize: str = "speed",
    cc: str | None = None,
    force: bool = False,
    progress: Progress = silent,
    **training: Unpack[TrainOptions],
) -> Deployment:
    """Train, build, flash and verify.

    The board is found before training starts, and the model is saved to `output` before flashing.
    A model that clearly loses to its baseline is an error, unless `force` is given.
    """
    connection.refuse_both(emulate, port, drive)
    verification.check_sampling(samples, seed=0)
    if output is not None:
        refuse_overwriting(output, board)
    found = find_board(board)
    options = connection.BuildOptions(format=format, optimize=optimize, cc=cc)
    flasher = None if emulate else connection.locate(found, port, drive, options)

    builder = build_to_emulate if emulate else build
    images: dict[int, Image] = {}

    def built(model: Model) -> Image:
        """Training builds a model to see if it fits, and that image is the one to flash."""
        if model.hash not in images:
            progress("Building", 0, 1)
            images[model.hash] = builder(model, board=found, **options)
        return images[model.hash]

    trained = run_training(
        data, y, output=output, progress=progress, board=board, builder=built, **training
    )
    image = built(trained.model)
    if (shortfall := trained.model.scores.shortfall) and not force:
        raise McutrainError(
            f"{score_line(trained.model.scores)} {shortfall} "
            "Nothing was flashed; --force goes on regardless."
        )
    progress("Starting the device", 0, 1)
    port = flasher(image) if flasher else None

    samples = samples or verification.default_samples(trained.model, emulate)
    test = trained.split.test
    readings = test if isinstance(test, Clips) else test.readings
    rows = verification.share_of_rows(trained.model, readings, samples)
    with connection.start(trained.model, image, port, options) as device:
        verdict = verification.verify_device(device, rows, samples, progress=progress)
    return Deployment(trained, image, verdict)
