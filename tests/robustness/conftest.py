import pytest

from tests.robustness.kinds import KINDS, write_data


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    write_data(folder)
    return folder


@pytest.fixture
def trained(data_folder, cli, monkeypatch):
    """`trained("forecast")` gives a model file. The test runs in the folder of the data."""
    monkeypatch.chdir(data_folder)

    def model_file(kind):
        path, (data, options) = data_folder / f"{kind}.json", KINDS[kind]
        if not path.exists():
            result = cli("train", data, *options.split(), "-o", path)
            assert result.exit_code == 0, result.output
        return path

    return model_file
