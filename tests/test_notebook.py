"""Data frames keep their names throughout, and a model shows itself."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import mcutrain

AWKWARD = '<img src=x onerror="a&b">'


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {
        AWKWARD: rng.normal(size=200),
        "count": pd.array([None, *rng.integers(0, 9, 199)], "Int64"),
        "level": pd.array([*rng.random(199), None], "Float64"),
        "room": pd.Categorical([*rng.choice(["hall", "lab", "loft"], 199), None]),
        "door": pd.array([None, *(rng.random(199) < 0.5)], "boolean"),
    }
    table = pd.DataFrame(columns, index=rng.permutation(200) + 1000)
    return table.assign(state=np.where(table[AWKWARD] > 0, "<b>on", "off"))


@pytest.fixture(scope="module")
def model(frame):
    return mcutrain.train(frame, target="state", steps=200, skip="select,prune,distil")


def test_columns_are_found_by_name_in_every_function(frame, model):
    assert [feature.name for feature in model.features] == list(frame)[:-1]
    backwards = frame[frame.columns[::-1]]
    labels = model.predict(backwards)
    assert np.mean(labels == frame.state) > 0.95
    assert (mcutrain.simulate(model, backwards).columns["prediction"] == labels).all()
    assert mcutrain.evaluate(model, backwards)["accuracy"] == np.mean(labels == frame.state)


def test_one_row_of_a_frame_is_matched_by_name_too(frame, model):
    backwards = frame[frame.columns[::-1]]
    for row in range(10):
        assert (model.run(backwards.iloc[row]) == model.run(frame)[row]).all()


def test_a_series_of_answers_names_the_target(frame):
    model = mcutrain.train(frame[[AWKWARD, "room"]], frame.state, steps=50)
    assert model.targets[0].name == "state"


def test_a_model_is_one_line_of_text(model):
    assert repr(model).startswith("<mcutrain.Model to classify: 5 inputs, 2 classes, ")
    assert len(repr(model)) < 100


def test_names_in_a_notebook_are_only_text(model):
    table = ElementTree.fromstring(model._repr_html_().replace("<br>", "\n"))
    assert {element.tag for element in table.iter()} == {"table", "caption", "tr", "th", "td"}
    cells = {row[0].text: row[1].text for row in table.iter("tr")}
    assert "<img src=x" in cells["Inputs"]
    assert cells["Classes"] == '"<b>on", "off"'
    assert cells["Score"].startswith("accuracy")
