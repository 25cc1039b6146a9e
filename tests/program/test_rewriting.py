"""Declared operands and attributes, labels, and rewriting."""

import numpy as np
import pytest

from mcutrain import load
from mcutrain.program import listing, simulator
from mcutrain.program.graph import Program
from mcutrain.program.operations import Conv, Dense, Input, Rescale
from mcutrain.program.rewriting import rewrite, rewrite_values
from tests.programs import as_model, random_inputs, random_model, random_stream


def test_an_attribute_at_its_default_is_not_saved():
    scaled = Rescale(Input(4), [-9, -8], 9, shift=1)
    program = Program(scaled, Conv(scaled, np.ones((1, 1, 1, 1)), 0, (2, 2)))
    _, rescale, conv = listing.to_json(program)["values"]
    assert set(rescale) == {"operation", "source", "low", "high", "shift"}
    assert set(conv) == {"operation", "source", "weights", "bias", "shape"}


def test_a_label_is_saved_and_is_no_part_of_the_hash(tmp_path):
    def model(label):
        scaled = Rescale(Input(2), -9, 9)
        return as_model(Program(scaled, Dense(scaled, [[1, 2]]).labelled(label)))

    assert model("level").hash == model("").hash
    assert load(model("level").save(tmp_path / "m.json")).program.output.label == "level"


@pytest.mark.parametrize("model", [random_model(0), random_stream(0)])
def test_rebuilding_every_value_gives_the_same_program(model):
    copy = rewrite(model.program, lambda value: value.replace())
    assert not set(copy.steps) & set(model.program.steps)
    assert listing.to_json(copy) == listing.to_json(model.program)


def test_a_rule_changes_what_follows_and_keeps_labels():
    scaled = Rescale(Input(2), -9, 9)
    program = Program(scaled, Rescale(Dense(scaled, [[1, 2]]).labelled("sum"), -99, 99))
    doubled = rewrite(program, lambda v: Dense(v.source, 2 * v.weights) if v.label else None)
    assert simulator.run(doubled, [[1, 3]]).tolist() == [[14]]
    assert doubled.output.source.label == "sum"
    assert simulator.run(program, [[1, 3]]).tolist() == [[7]]


def test_a_graph_continues_from_a_given_value():
    program, source = random_model(1).program, Input(random_model(1).program.input.size)
    output = rewrite_values([program.output], given={program.input: source})[program.output]
    rows = random_inputs(source.size, 8)
    assert np.array_equal(simulator.trace([output], rows)[0], simulator.run(program, rows))


def test_groups_equal_a_convolution_written_out_with_zeros():
    rng = np.random.default_rng(0)
    scaled = Rescale(Input(4 * 5 * 6), -99, 99)
    weights, full = rng.integers(-9, 9, (9, 2, 3, 2)), np.zeros((9, 2, 3, 6))
    for row in range(9):
        full[row, :, :, row // 3 * 2 : row // 3 * 2 + 2] = weights[row]
    grouped = Conv(scaled, weights, 3, (4, 5), (1, 2), (1, 1, 0, 2), groups=3, padding_value=-120)
    image = np.pad(np.ones((4, 5, 6)), ((1, 0), (1, 2), (0, 0))).ravel()
    rows = rng.integers(-99, 100, (5, scaled.size))
    padded = np.full((5, image.size), -120)
    padded[:, image == 1] = rows
    written_out = Conv(Rescale(Input(image.size), -120, 99), full, 3, (5, 8), (1, 2))
    assert np.array_equal(
        *(simulator.trace([v], x)[0] for v, x in ((grouped, rows), (written_out, padded)))
    )
