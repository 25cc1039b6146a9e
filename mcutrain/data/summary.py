"""The schema as a short table, so that a user sees each decision and can overrule it."""

from mcutrain.errors import listed
from mcutrain.model.columns import Feature
from mcutrain.model.model import Model
from mcutrain.model.schema import Field

_MOST_ROWS = 14
_MOST_NAMES = 6
_WIDEST_NAMES = 48  # characters, past which the names would push the rest off a terminal
_ROLES = {"unused": "left out"}
_RECORDINGS = {
    "file": "Each file is a recording.",
    "block": "Blank lines part the recordings.",
    "take": "A column numbers the recordings.",
    "array": "Each item of the array is a recording.",
}


def schema_lines(model: Model) -> list[str]:
    """A row for each set of columns that were read alike. Data that is no table has none."""
    schema = model.schema
    if not schema.fields:
        return []
    features = {feature.name: feature for feature in model.features}
    alike: dict[tuple[str, str], list[str]] = {}
    for field in schema.fields:
        role = _ROLES.get(field.role, field.role)
        how = field.reason or _read_as(model, field, features.get(field.name))
        alike.setdefault((role, how), []).append(field.name)
    if len(alike) > _MOST_ROWS:
        categorical = [key for key in alike if key[0] == "input" and "categories" in key[1]]
        merged = [name for key in categorical for name in alike.pop(key)]
        alike = {("input", "categories"): merged, **alike} if merged else alike
    rows = [(role, _names(names), how) for (role, how), names in alike.items()]
    rows.insert(0, ("Role", "Columns" if schema.named else "Columns, by number", "Read as"))
    width = min(max(len(names) for _, names, _ in rows), _WIDEST_NAMES)
    lines = [f"{role:<8}  {names:<{width}}  {how}" for role, names, how in rows]
    if schema.recording == "none":
        return lines
    sentence = _RECORDINGS[schema.recording]
    if model.window > 1 and model.classes and schema.labels != "column":
        sentence += " For independent rows, use --window 1."
    return [*lines, sentence]


def _names(names: list[str]) -> str:
    spelled = listed(names, _MOST_NAMES)
    return spelled if len(names) <= _MOST_NAMES else f"{spelled} ({len(names):,})"


def _read_as(model: Model, field: Field, feature: Feature | None) -> str:
    if field.role == "target" and model.classes:
        how = f"{len(model.classes):,} classes"
        if model.schema.labels in ("file names", "folder names"):
            how += f", from the {model.schema.labels}"
        how += f": {listed(model.classes)}"
        if field.kind == "number" and len(model.classes) > 2 and model.schema.labels == "column":
            how += "; for a quantity, use --task regress"
    elif field.role == "target":
        how = "a quantity, to forecast" if model.horizon else "a quantity"
        how = how if model.task == "regress" else "labels"
    elif feature and feature.categories:
        how = f"categories: {listed(feature.categories)}"
    else:
        how = "seconds" if field.kind == "time" else "numbers"
    codes = [listed([it]) if isinstance(it, str) else f"{it:.10g}" for it in field.missing]
    return f"{how}; {' or '.join(codes)} is a missing reading" if codes else how
