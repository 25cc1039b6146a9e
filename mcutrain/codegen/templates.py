"""Rendering the templates under `firmware_templates/`."""

from functools import cache

import jinja2


@cache
def environment() -> jinja2.Environment:
    """The one Jinja2 environment for device code."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader("mcutrain._templates", ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, /, **context: object) -> str:
    """Render a template, named by its path below `firmware_templates/`."""
    return environment().get_template(template).render(context)
