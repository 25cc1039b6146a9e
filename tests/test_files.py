import errno
import os

import pytest

from mcutrain import McutrainError
from mcutrain.files import refuse_overwriting, write_file, write_files
from tests.programs import random_network


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "disk full"), McutrainError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_fault_in_the_second_file_leaves_both_as_they_were(tmp_path, monkeypatch, fault, raised):
    header, source = write_file(tmp_path / "net.h", "old"), tmp_path / "net.c"
    synced = []

    def sync(descriptor):
        if synced:
            raise fault
        synced.append(descriptor)

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(raised):
        write_files({header: "new", source: "new"})
    assert list(tmp_path.iterdir()) == [header]
    assert header.read_text() == "old"


def test_a_folder_in_the_way_is_named(tmp_path):
    with pytest.raises(McutrainError, match="cannot write"):
        write_file(tmp_path, "text")


def test_an_input_is_not_overwritten_under_another_spelling(tmp_path):
    data = write_file(tmp_path / "café log" / "data.csv", "1,2")
    with pytest.raises(McutrainError, match="also an input"):
        refuse_overwriting(data.parent / ".." / "café log" / "data.csv", None, data)


def test_a_file_in_a_folder_of_inputs_is_kept_but_an_earlier_model_is_replaced(tmp_path):
    model = random_network(0).save(tmp_path / "m.json")
    refuse_overwriting(model, tmp_path)
    for data in (write_file(tmp_path / "5" / "0.png", ""), write_file(tmp_path / "a.json", "{}")):
        with pytest.raises(McutrainError, match="also an input"):
            refuse_overwriting(data, tmp_path)
