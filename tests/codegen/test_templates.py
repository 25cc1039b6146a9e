"""Compiled templates are kept between runs, which must never change what is rendered."""

import shutil
import tempfile

import jinja2
import pytest

from mcutrain.codegen import templates


@pytest.fixture
def render_anew(tmp_path, monkeypatch):
    """Renders a text as a new process would, with `tmp_path` for its temporary folder."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def render(text, meanwhile=lambda: None):
        environment = templates.environment.__wrapped__()
        environment.loader = jinja2.DictLoader({"page": text})
        meanwhile()
        return environment.get_template("page").render()

    return render


def test_an_edited_template_is_compiled_again(render_anew, tmp_path):
    assert [render_anew(f"{{{{ {n} + 1 }}}}") for n in (1, 1, 2)] == ["2", "2", "3"]
    assert len(list(tmp_path.glob("*/*.cache"))) == 1


def test_a_compiled_template_that_is_cut_short_is_compiled_again(render_anew, tmp_path):
    render_anew("{{ 1 + 1 }}")
    (entry,) = tmp_path.glob("*/*.cache")
    whole = entry.read_bytes()
    for length in range(0, len(whole), 7):
        entry.write_bytes(whole[:length])
        assert render_anew("{{ 1 + 1 }}") == "2"


def test_templates_render_without_a_temporary_folder(render_anew, tmp_path):
    assert render_anew("{{ 1 + 1 }}", meanwhile=lambda: shutil.rmtree(tmp_path)) == "2"
    assert render_anew("{{ 1 + 2 }}") == "3"
