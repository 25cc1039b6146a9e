"""The manual's example of a new family works as it is written."""

import re
from pathlib import Path

import mcutrain
from mcutrain.families import catalogue

PAGE = Path(__file__).parents[2] / "docs" / "internals" / "extending.md"


def test_the_manuals_family_learns_through_its_skip_connection_and_verifies(monkeypatch):
    (source,) = re.findall(
        r"residual\.py`:\n\n```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL
    )
    names = {"__name__": __name__}
    exec(source, names)
    monkeypatch.setattr(catalogue, "FAMILIES", (*catalogue.FAMILIES, names["Residual"]))
    model = mcutrain.train("digits5x7", model="residual", units=24, confidence=True)
    assert model.scores["accuracy"] > 0.9
    assert mcutrain.verify(model, board="pico", emulate=True, samples=5)
