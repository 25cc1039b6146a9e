"""Made-up files in the layouts of loggers, platforms and apps, each with the numbers it holds."""

import io
import json
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

FILES = Path(__file__).parent / "files"
START = datetime(2032, 2, 27, 22, 40)
START_S = (START - datetime(1970, 1, 1)).total_seconds()


def readings(seed, rows, columns):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(rows, columns)) * 5 + rng.integers(20, 90, columns)).round(2)


def stamp(seconds, spelling="%Y-%m-%dT%H:%M:%SZ"):
    return (START + timedelta(seconds=float(seconds))).strftime(spelling)


def lines(rows, delimiter=",", ending="\n"):
    return "".join(delimiter.join(map(str, row)) + ending for row in rows)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def columns_of(table, names):
    return np.column_stack([table.values(table.column(name)) for name in names])


def hobo(values):
    """A reading every 600 s, with an event after the second and another after the last."""
    header = ["#", "Date Time, GMT+01:00", "Temp, °C (LGR S/N: 7)", "RH, % (LGR S/N: 7)"]
    header += ["Coupler Detached (LGR S/N: 7)", "End Of File (LGR S/N: 7)"]
    rows = [(600 * n, *row, "", "") for n, row in enumerate(values)]
    rows.insert(2, (811, "", "", "Logged", ""))
    rows.append((600 * len(values) - 77, "", "", "", "Logged"))
    body = ([n, stamp(at, "%m/%d/%y %I:%M:%S %p"), *rest] for n, (at, *rest) in enumerate(rows, 1))
    return '\ufeff"Plot Title: Cellar"\r\n' + lines([[f'"{it}"' for it in header], *body])


def toa5(names, values):
    head = [
        ["TOA5", "ridge", "CR300", "4410", "CR300.Std.10", "CPU:mast.CR300", "5521", "Minutes"],
        ["TIMESTAMP", "RECORD", *names],
        ["TS", "RN", *(f"unit {name}" for name in names)],
        ["", "", *["Avg"] * len(names)],
    ]
    body = ([f'"{stamp(60 * n, "%Y-%m-%d %H:%M:%S")}"', 90 + n, *it] for n, it in enumerate(values))
    return lines([*([f'"{cell}"' for cell in row] for row in head), *body], ending="\r\n")


def arff(names, values, labels):
    head = ["% Kiln, 3 firings", "%  1. a, b, c", "@RELATION 'the kiln'", ""]
    head += [f"@attribute\t'{name}'\tREAL" for name in names]
    head += ["@Attribute glaze {" + ", ".join(f"'{it}'" for it in sorted(set(labels))) + "}"]
    body = lines([*row, f"'{label}'"] for row, label in zip(values, labels, strict=True))
    return "\n".join([*head, "@DATA", "% first firing", body])


def edge_impulse(names, values, interval_ms):
    sensors = [{"name": name, "units": "m/s2"} for name in names]
    payload = {"interval_ms": interval_ms, "sensors": sensors, "values": values.tolist()}
    return {"protected": {"ver": "v1", "alg": "none"}, "signature": "0", "payload": payload}


def labels_file(samples):
    """`samples` has a label and a category for each path."""
    files = [
        {"path": path, "category": category, "label": {"type": "label", "label": label}}
        for path, (label, category) in samples.items()
    ]
    return json.dumps({"version": 1, "files": files})


def thingspeak(names, values):
    fields = [f"field{number}" for number in range(1, len(names) + 1)]
    channel = {"id": 8, "name": "Shed", **dict(zip(fields, names, strict=True))}
    feeds = [
        {"created_at": stamp(20 * n), "entry_id": n + 1}
        | dict(zip(fields, map(str, row), strict=True))
        for n, row in enumerate(values)
    ]
    return {"channel": channel, "feeds": feeds}


def home_assistant(states):
    """`states` has each entity's pairs of seconds and state."""
    rows = (
        [entity, state, stamp(at, "%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"]
        for entity, changes in states.items()
        for at, state in changes
    )
    return lines([["entity_id", "state", "last_changed"], *rows])


def workbook(rows):
    from openpyxl import Workbook

    book, content = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def open_document(rows):
    """As LibreOffice saves a sheet, with the empty rest of it as repeats."""

    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        text = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{text}</table:table-cell>"

    rest = '<table:table-cell table:number-columns-repeated="1020"/></table:table-row>'
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}{rest}" for row in rows)
    content = (
        '<office:document-content><office:body><office:spreadsheet><table:table table:name="log">'
        f'{body}<table:table-row table:number-rows-repeated="1048000">{rest}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<list/>", "content.xml": content})


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in files.items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return content.getvalue()
