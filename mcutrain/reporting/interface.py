"""What a model takes and gives, in words: the page's account of its schema."""

from dataclasses import dataclass

from mcutrain.data.series.periods import spoken
from mcutrain.errors import counted, quoted
from mcutrain.model.columns import Feature
from mcutrain.model.description import score_kind, tensor_line
from mcutrain.model.model import Model, Result
from mcutrain.model.schema import Code, Field

_TASKS = {
    "classify": "Classifier",
    "regress": "Regression",
    "cluster": "Clustering",
    "recall": "Memory",
}
_MEANINGS = {
    "class": "the chosen class, or -1 if the row is rejected",
    "confidence": "the best class's probability",
    "probability": "each class's probability",
    "event": "a class, on the one reading at which it is recognised, and otherwise -1",
    "steady": "the class that recent decisions agree on, or -1",
    "anomaly_score": "how unusual the readings are; the limit is 1",
    "anomaly": "1 during an alarm, and otherwise 0",
    "unit": "the map's winning unit",
    "distance": "the distance to the winning unit",
}


@dataclass(frozen=True)
class Line:
    """A column or an output. `raw` relates the device's integer to the user's units."""

    name: str
    role: str
    values: str = ""
    missing: str = ""
    raw: str = ""


def summary_of(model: Model) -> str:
    """The kind of model, and what it was trained on."""
    training, extras = model.training, [extra.name for extra in model.extras]
    kind = _TASKS[model.task]
    if "anomaly" in extras and not model.classes:
        kind = "Anomaly monitor"
    elif model.horizon:
        kind = f"Forecast from {counted(model.window, 'reading')}"
    elif training.model:
        kind += f" ({training.model})"
    if not training.data:
        return f"{kind}."
    unit = "clip" if model.schema.sound_rate else "row"
    if model.is_imported and model.window > 1:
        unit = "window"
    rows = "" if training.rows is None else f"{counted(training.rows, unit)} of "
    how = "calibrated" if model.is_imported else "trained"
    return f"{kind}, {how} on {rows}{quoted(training.data)}."


def facts_of(model: Model) -> dict[str, str]:
    """The shape and the timing of the inputs."""
    facts = {}
    if model.tensor:
        facts["Input tensor"] = tensor_line(model.tensor).removeprefix("Input tensor: ")
    elif model.image:
        low, high = min(it.low for it in model.features), max(it.high for it in model.features)
        height, width, channels = model.image
        shape = f"{height} high and {width} wide, with {counted(channels, 'channel')}"
        facts["Image"] = f"{shape}; pixels from {low:g} to {high:g}"
    if model.input_kind != "series":
        return facts
    period, unit = model.sample_period, "sample" if model.schema.sound_rate else "reading"
    facts["Sample period"] = spoken(period) if period else "the training data did not say"
    if period and period < 1:
        facts["Sample period"] += f" ({1 / period:,.6g} Hz)"
    for name, count in (("Window", model.window), ("Decides every", model.program.hop)):
        facts[name] = counted(count, unit) + (f" ({spoken(count * period)})" if period else "")
    if model.horizon:
        facts["Forecasts"] = f"{counted(model.horizon, unit)} ahead"
    if model.training.idle:
        facts["No event for"] = ", ".join(map(str, model.training.idle))
    return facts


def column_lines(model: Model) -> list[Line]:
    """The inputs in the device's order, and then the training data's other columns."""
    if not model.has_columns:
        return []
    fields = {field.name: field for field in model.schema.fields}
    inputs = [_input_line(model, each, fields.pop(each.name, None)) for each in model.features]
    return inputs + [_other_line(model, field) for field in fields.values()]


def missing_codes(feature: Feature, field: Field | None) -> list[Code]:
    """The numbers and words that stand for a missing reading in a column."""
    return list(dict.fromkeys([*feature.missing, *(field.missing if field else ())]))


def _input_line(model: Model, feature: Feature, field: Field | None) -> Line:
    is_forecast = model.horizon and any(target.name == feature.name for target in model.targets)
    values, raw = f"{feature.low:,.6g} to {feature.high:,.6g}", "the reading"
    if feature.categories:
        values, raw = ", ".join(feature.categories), "its place in the list, from 0"
    elif feature.exponent:
        raw = f"the reading \N{MULTIPLICATION SIGN} 2^{feature.exponent}"
    elif model.tensor and model.tensor.takes_floats:
        raw = "the tensor's integer"
    role = "input, and forecast" if is_forecast else "input"
    return Line(feature.name, role, values, _spelled(missing_codes(feature, field)), raw)


def _other_line(model: Model, field: Field) -> Line:
    if field.role == "target":
        classes = ", ".join(map(str, model.classes))
        return Line(field.name, "target", classes, _spelled(list(field.missing)))
    if field.role == "unused" and field.reason:
        return Line(field.name, f"unused: {field.reason}")
    return Line(field.name, field.role)


def _spelled(codes: list[Code]) -> str:
    return ", ".join(code if isinstance(code, str) else f"{code:.10g}" for code in codes)


def output_lines(model: Model) -> list[Line]:
    """Each target and extra, with its places among the outputs as its `role`."""
    lines = []
    for result, start in model.layout:
        places = f"{start:,} to {start + result.size - 1:,}" if result.size > 1 else f"{start:,}"
        raw = "the output"
        if result.zero_point:
            raw = f"(the output {'-' if result.zero_point > 0 else '+'} {abs(result.zero_point)})"
        if result.scale != 1:
            raw += f" \N{MULTIPLICATION SIGN} {result.scale:.6g}"
        lines.append(Line(result.name, places, _meaning(model, result), raw=raw))
    return lines


def _meaning(model: Model, result: Result) -> str:
    if result not in model.targets or model.task == "cluster":
        return _MEANINGS.get(result.name, "")
    if model.classes:
        what = "probability" if score_kind(model) == "probabilities" else "score"
        return f"a {what} for each of {', '.join(map(str, model.classes))}"
    if model.horizon:
        return "the next reading" if model.horizon == 1 else f"the next {model.horizon:,} readings"
    return "the restored input" if model.gives_image or model.task == "recall" else "an estimate"
