"""The page in headless Chromium, opened from a file, on a desktop and on a phone."""

import csv
import math
import re

import numpy as np
import pytest

import mcutrain
from mcutrain.data.builtin import glyphs, noisy_digits
from tests.codegen.cases import cases
from tests.reporting.examples import BOILER, MODES, QUICK
from tests.reporting.names import COLUMNS, LABELS
from tests.sounds import machine, word, write

# Rows ---------------------------------------------------------------------------------------------

ROWS = """heat °C,flow,mode,meter
61.37,1.2345,full blast,67108865
,2.5,eco,67108999
-127,0.75,,67109001
480.5,-12.25,off,67108867
"""


def simulated(model, text, tmp_path):
    (tmp_path / "given.csv").write_text(text, "utf-8")
    return mcutrain.simulate(model, tmp_path / "given.csv")


def test_typed_rows_give_what_simulate_gives_even_beyond_the_range(visit, example, tmp_path):
    user, expected = visit("boiler"), simulated(example("boiler")[0], ROWS, tmp_path)
    rows = list(csv.DictReader(ROWS.splitlines()))
    for row, answer in zip(rows, expected.columns["prediction"], strict=True):
        user.field("mode").select_option(label=row.pop("mode") or "(missing)")
        for name, cell in row.items():
            user.field(name).fill(cell)
        assert user.numbers("#headline") == [answer]
    assert len(set(expected.columns["prediction"])) == 4
    assert "Above the training range" in user.text("#controls")
    assert "Below the training range" in user.text("#controls")
    assert user.field("Slide heat °C").input_value() == "480.5"


def test_pasted_rows_give_what_simulate_gives_however_they_are_spelled(visit, example, tmp_path):
    user = visit("boiler")
    expected = simulated(example("boiler")[0], ROWS, tmp_path).columns["prediction"].tolist()
    lines = ROWS.splitlines()
    body, tabbed = "\n".join(lines[1:]), ROWS.replace(",", "\t").replace("\n", "\r\n")
    spellings = {
        "as it is": ROWS,
        "no header": body,
        "a spreadsheet": tabbed,
        "a German one": tabbed.replace(".", ",").replace("67108865", "67.108.865"),
        "semicolons": body.replace(",", ";").replace(".", ",").replace("\n", ";;\n"),
        "another order": "\n".join(",".join(line.split(",")[::-1]).upper() for line in lines),
        "a title": "Boiler 3\n\n" + ROWS.replace("-127", "ERR").replace("eco", ' "eco" '),
        "units and a total": "\n".join([lines[0], "°C,l/s,,Wh", *lines[1:], "Total,1,,2"]),
        "the whole file": "\n".join(f"2026-03-15 08:00:00, {line}, 9.5" for line in lines[1:]),
    }
    for name, text in spellings.items():
        user.paste(text)
        assert (name, user.text("#message"), user.numbers("#listing")) == (name, "", expected)
    assert user.text("#headline .truth") == "True: 9.5"
    user.press("4")
    assert (user.field("flow").input_value(), user.numbers("#headline")) == ("-12.25", expected[3:])


def test_a_row_that_is_pasted_into_a_field_fills_them_all(visit, example, tmp_path):
    user, expected = visit("boiler"), simulated(example("boiler")[0], ROWS, tmp_path)
    user.paste("\t2,5\teco\t67108999\r\n", into="flow")
    assert user.numbers("#headline") == [expected.columns["prediction"][1]]
    user.paste("1,75", into="flow")
    assert (user.field("flow").input_value(), user.field("meter").input_value()) == (
        "1,75",
        "67108999",
    )


def test_what_cannot_be_read_is_named_and_gets_no_answer(visit):
    user = visit("boiler")
    for text, complaint in {
        "60\t1,234\teco\t5": 'Line 1, flow: "1,234" may be 1234 or 1.234',
        "60,1,eco,5\n60,fast,eco,5": 'Line 2, flow: "fast" is not a number',
        "60,1,turbo,5": '"turbo" is none of the model\'s "eco"',
        "60,1,eco": "Line 1 has 3 cells, and the model takes 4",
        "60,1,eco,5\n60,1,5": "Line 2 has 3 cells where 4 are expected",
        "heat °C,flux,mode,meter\n60,1,eco,5": 'The header lacks the model\'s "flow"',
    }.items():
        user.paste(text)
        assert complaint in user.text("#message")
        assert user.numbers("#answer") == []
    user.press("Back to the examples")
    user.field("flow").fill("1..5")
    user.field("meter").fill("7")
    assert user.text("#headline") == 'flow: "1..5" is not a number.'


def test_every_wine_row_gets_the_quality_that_simulate_gives(visit, shared, tmp_path_factory):
    data, folder = shared / "data" / "winequality-red.csv", tmp_path_factory.getbasetemp()
    if not (page := folder / "wine.html").exists():
        model = mcutrain.train(data, task="classify", hidden=8, steps=300, **QUICK)
        mcutrain.report(model.save(folder / "wine.json"), page)
    answers = mcutrain.simulate(folder / "wine.json", data).columns["prediction"]
    cells = [line.rpartition(";")[0] for line in data.read_text().splitlines()]
    rows = [f"{row};{it}" for row, it in zip(cells, ["quality", *answers], strict=True)]
    (folder / "answered.csv").write_text("\n".join(rows))
    user = visit(page)
    user.give_file(folder / "answered.csv")
    assert user.text("#listing h3") == "1,599 rows, with 1,599 of 1,599 right"


def test_names_stay_text_and_sliders_change_the_answer(visit):
    user = visit("table")
    assert user.texts(".field span") == list(COLUMNS[:3])
    assert set(user.texts("option")) == {*LABELS[:2], "(missing)"}
    for key, label in (("Home", LABELS[0]), ("End", LABELS[2])):
        user.field(f"Slide {COLUMNS[0]}").press(key)
        assert user.text("#prediction") == label
    user.paste(f"0\t5\t{LABELS[1]}\t{LABELS[1]}\n10\t5\t{LABELS[0]}\t{LABELS[1]}")
    assert user.text("#headline .truth") == f"Wrong: it is {LABELS[1]}"
    assert user.page.locator("img, label b, td b, th b, svg b").count() == 0


def test_examples_have_a_position_a_true_answer_and_a_reset(visit, example):
    user, rows = visit("boiler"), example("boiler")[1].read_text("utf-8").splitlines()
    user.press("Next \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}")
    assert (user.field("Example").input_value(), user.text("#count")) == ("2", "of 20")
    row = rows[int(re.fullmatch(r"row (\d+) of boiler.csv", user.text("#place"))[1])].split(",")
    assert user.field("flow").input_value() == row[2]
    assert user.text("#headline .truth") == f"True: {row[-1]}"
    before = user.text("#playground")
    user.field("flow").fill("2.999")
    assert (user.texts(".truth"), user.text("#place").endswith(", edited")) == ([], True)
    user.press("Reset")
    assert (user.text("#playground"), user.field("flow").input_value()) == (before, row[2])
    user.press("Clear")
    assert user.text("#answer") == "Type or paste a row."


def test_two_bars_are_alike_at_a_tie_and_raw_scores_have_a_heading(visit, example):
    user, model = visit("sides"), mcutrain.load(example("sides")[0])
    xs = np.linspace(-3, 3, 601).round(2)
    confidence = model.extra("confidence", model.run(xs[:, None]))[:, 0]
    for at in (confidence.argmin(), confidence.argmax()):
        user.field("x").fill(f"{xs[at]:.4f}")
        track = user.page.locator(".classes .bar").first.bounding_box()["width"]
        bars = [each.bounding_box()["width"] for each in user.page.locator(".bar div").all()]
        expected = [1 - confidence[at], confidence[at]]
        assert sorted(np.divide(bars, track)) == pytest.approx(expected, abs=0.02)
        assert user.raw_scores() == model.run([xs[at]])[0, :2].tolist()
    assert confidence.min() < 0.55 and confidence.max() > 0.9
    assert user.texts(".classes thead th") == ["Class", "Probability", "Raw score"]


# The page around the playground -------------------------------------------------------------------


def test_the_score_follows_the_data_and_says_how_little_it_rests_on(visit, example):
    accuracy, caution = visit("sides").texts(".tile")[0].split(" With only ")
    assert accuracy.startswith("Accuracy 25.0% on 4 rows of later.csv")
    assert caution == "4, the true accuracy may be as low as 5%."
    scores = mcutrain.load(example("sides")[0]).scores
    tile = visit("sides", data=None, playground=False).texts(".tile")[0]
    assert tile.startswith(f"Accuracy {scores.accuracy:.1%} on {scores.rows} held-out rows")


def test_the_memory_tiles_name_the_board_and_its_capacity(visit):
    tiles = visit("sides", board="pico", emulate=False, playground=False).texts(".tile")
    assert re.fullmatch(r"Flash [\d.]+ KiB of 2,048 KiB on Raspberry Pi Pico", tiles[2])
    assert re.fullmatch(r"RAM [\d.]+ KiB of 264 KiB on Raspberry Pi Pico", tiles[3])


def test_the_schema_gives_each_column_its_role_range_and_codes(visit):
    user = visit("heating")
    names, cells = user.texts("#columns tbody th"), user.texts("#columns tbody tr")
    lines = dict(zip(names, cells, strict=True))
    assert set(names) == set(BOILER)
    assert "input, and forecast 30 to 70 -127, err the reading" in lines["heat °C"]
    assert ", ".join(MODES) in lines["mode"]
    assert (lines["time"], lines["meter"]) == ("time clock", "meter unused: named in --ignore")
    assert "Sample period 5 min Window 6 readings (30 min)" in user.text(".facts")


def luminance(colour):
    parts = np.array(re.findall(r"[\d.]+", colour)[:3], float) / 255
    linear = np.where(parts > 0.04045, ((parts + 0.055) / 1.055) ** 2.4, parts / 12.92)
    return linear @ (0.2126, 0.7152, 0.0722)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_and_charts_can_be_read_in_either_theme(visit, theme):
    user = visit("monitor")
    user.page.emulate_media(color_scheme=theme)

    def colours(selector, part):
        read = "(all, part) => all.map(it => getComputedStyle(it)[part])"
        return set(user.page.locator(selector).evaluate_all(read, part))

    (card,) = map(luminance, colours(".card, .tile", "backgroundColor"))
    assert (card < 0.05) == (theme == "dark")
    grounds = colours(".drawing svg > g > g:first-child > path", "fill")
    assert set(map(luminance, grounds)) == {card}
    inks = colours(".drawing text", "fill") | colours(".plot path.readings", "stroke")
    inks |= colours("h1, th, td, dd, figcaption, button, .axis span, #headline b", "color")
    for ink in map(luminance, inks):
        assert (max(ink, card) + 0.05) / (min(ink, card) + 0.05) >= 4.5


def test_every_control_and_chart_has_a_name_for_a_screen_reader(visit):
    roles = (
        "textbox",
        "combobox",
        "slider",
        "spinbutton",
        "button",
        "radio",
        "application",
        "image",
    )
    for kind in ("boiler", "digits", "heating", "words"):
        nodes = visit(kind).chromium.send("Accessibility.getFullAXTree")["nodes"]
        named = [it for it in nodes if not it["ignored"] and it["role"]["value"] in roles]
        assert len(named) > 8
        assert [it["role"] for it in named if not it["name"]["value"]] == []


# Pictures -----------------------------------------------------------------------------------------


def cell(row, column):
    return (column + 0.5) / 5, (row + 0.5) / 7


def test_an_empty_grid_claims_nothing_and_a_stroke_from_ink_does_not_erase(visit, example):
    user, model = visit("digits"), mcutrain.load(example("digits")[0])
    grid, drawn = user.page.get_by_role("application"), np.zeros((7, 5))
    user.press("Clear")
    assert user.text("#answer") == "The grid is empty. Draw something."
    user.drag(grid, cell(0, 0), cell(0, 4))
    user.drag(grid, cell(0, 4), cell(3, 4), cell(6, 4))
    drawn[0], drawn[:, 4] = 1, 1
    assert user.raw_scores() == model.run(drawn.ravel())[0].tolist()
    user.press("Erase", "radio")
    user.drag(grid, cell(6, 4))
    drawn[6, 4] = 0
    assert user.raw_scores() == model.run(drawn.ravel())[0].tolist()


def test_a_digit_can_be_drawn_by_keyboard_and_each_pixel_is_announced(visit, example):
    user, model = visit("digits"), mcutrain.load(example("digits")[0])
    user.page.get_by_role("button", name="Clear").press("Enter")
    user.keys("Tab")
    assert user.page.text_content("#pixel[role=status]") == "Row 1, column 1: blank"
    at = np.zeros(2, int)
    for place in np.argwhere(glyphs()[1].reshape(7, 5)):
        (down, across), at = place - at, place
        sideways = "ArrowRight" if across > 0 else "ArrowLeft"
        user.keys(*["ArrowDown"] * down, *[sideways] * abs(across), "Space")
    assert user.page.text_content("#pixel") == f"Row {at[0] + 1}, column {at[1] + 1}: ink"
    assert user.text("#headline[role=status]") == "digit 1"
    assert user.raw_scores() == model.run(glyphs()[1])[0].tolist()


def test_light_ink_on_dark_paper_is_drawn_as_the_model_learnt_it(visit, tmp_path_factory):
    folder, digits = tmp_path_factory.getbasetemp(), noisy_digits(300)
    if not (page := folder / "bytes.html").exists():
        images = 255 * digits.readings.reshape(-1, 7, 5, 1)
        model = mcutrain.train(images, digits.answers, hidden=4, steps=50, **QUICK)
        mcutrain.report(model.save(folder / "bytes.json"), page)
    user = visit(page)
    user.drag(user.page.get_by_role("application"), cell(0, 1))
    assert (
        user.raw_scores()
        == mcutrain.load(folder / "bytes.json").run(255 * np.eye(35)[1])[0].tolist()
    )


def test_an_imported_network_shows_its_skip_connection_and_takes_its_integers(visit, example):
    (path, tensors), user = example("residual"), visit("residual")
    assert "An orange line is a branch" in user.text("#network")
    user.paste(str(tensors[1].tolist()))
    raw = mcutrain.load(path).run(tensors[1])[0]
    assert user.raw_scores() == raw.tolist()
    assert f"{(raw.max() + 128) / 256:.0%}".replace("100%", ">99%") in user.texts(".share")
    user.paste(" ".join(["200"] * 108))
    assert "none of the input tensor's integers" in user.text("#message")


# Series -------------------------------------------------------------------------------------------


def window_of(user):
    """The readings in the fields, as the text of a file."""
    names = ("heat °C", "flow", "mode", "power")
    read = "all => all.map(it => it.selectedOptions?.[0].text ?? it.value)"
    columns = [user.page.get_by_label(f"{name}, reading").evaluate_all(read) for name in names]
    return "\n".join(",".join(row) for row in [names, *zip(*columns, strict=True)])


def forecast_after(model, text, tmp_path):
    columns = simulated(model, text, tmp_path).columns
    return [columns["prediction"][-1], columns["prediction +2"][-1]]


def test_a_window_shows_numbers_and_category_names_and_follows_them(visit, example, tmp_path):
    user, model = visit("heating"), example("heating")[0]
    assert user.texts(".lane b") == ["heat °C", "flow", "mode", "power"]
    assert user.texts(".lane:has(select) .axis span") == list(MODES)
    assert user.numbers("#details") == forecast_after(model, window_of(user), tmp_path)
    user.page.get_by_label("heat °C, reading").last.fill("250")
    assert user.numbers("#details") == forecast_after(model, window_of(user), tmp_path)
    strip = user.page.get_by_role("slider", name="heat °C")
    inside, line = strip.bounding_box(), strip.locator("path.readings").first.bounding_box()
    assert inside["y"] <= line["y"] < line["y"] + line["height"] <= inside["y"] + inside["height"]


def test_a_strip_is_redrawn_by_a_drag_or_by_keys_and_never_by_scrolling(visit, example, tmp_path):
    user, model = visit("heating"), example("heating")[0]
    strip, windows = user.page.get_by_role("slider", name="heat °C"), [window_of(user)]
    user.drag(strip, (0.02, 0.2), (0.3, 0.2), (0.98, 0.2))
    windows.append(window_of(user))
    assert len({line.partition(",")[0] for line in windows[1].splitlines()[1:]}) == 1
    assert user.numbers("#details") == forecast_after(model, windows[1], tmp_path)
    strip.press("ArrowDown")
    windows.append(window_of(user))
    heat = windows[2].splitlines()[-1].partition(",")[0]
    assert re.fullmatch(rf"reading \d+: {heat}", strip.get_attribute("aria-valuetext"))
    assert user.numbers("#details") == forecast_after(model, windows[2], tmp_path)
    assert len(set(windows)) == 3
    user.scroll_over(strip)
    assert window_of(user) == windows[2]
    strip.press("Home")
    assert "not ready" in user.text("#headline")


def test_a_pasted_log_has_the_gaps_that_its_clock_shows(visit, example, tmp_path):
    user, (model, data) = visit("heating"), example("heating")
    header, *lines = data.read_text("utf-8").splitlines()
    whole, gapped = lines[:40], lines[:35] + lines[38:40]
    answers = []
    for rows, note in ((whole, ""), (gapped, "Gaps add 3 missing readings."), (gapped[::-1], None)):
        user.paste("\n".join([header, *rows]))
        answers.append(user.numbers("#details"))
        if note is not None:
            assert answers[-1] == forecast_after(model, "\n".join([header, *rows]), tmp_path)
            assert user.text("#message") == note
    assert answers[0] != answers[1] == answers[2]
    user.paste("\n".join([header, *gapped]).replace("2026-03-14", "3/14/26").replace(",", "\t"))
    assert user.numbers("#details") == answers[1]
    user.paste("\n".join([header, *whole[::3]]))
    assert "900 s apart, and the model takes one every 300 s" in user.text("#message")
    user.paste("\n".join([header, *whole]).replace("2026-03-14", "14 March"))
    assert "cannot follow this clock" in user.text("#message")


def test_a_slider_follows_a_drag_and_not_a_scroll(visit):
    user = visit("boiler")
    track = user.page.locator(".track").first
    user.drag(track, (0.1, 0.5), (0.5, 0.5), (0.75, 0.5))
    assert float(heat := user.field("heat °C").input_value()) == pytest.approx(60, abs=0.5)
    user.scroll_over(track)
    assert user.field("heat °C").input_value() == heat


def alarms_in(flags, spelled):
    edges = np.flatnonzero(np.diff(np.concatenate([[0], flags == 1, [0]]))).reshape(-1, 2)
    ends = [(spelled(first), spelled(stop - 1)) for first, stop in edges]
    return [f"alarm at {a}" if a == b else f"alarm from {a} to {b}" for a, b in ends]


def test_a_stream_has_the_alarms_and_scores_of_simulate(visit, example):
    user, (model, data) = visit("monitor"), example("monitor")
    expected = mcutrain.simulate(model, data).columns
    assert user.text("#headline b") == "Alarm"
    user.give_file(data)
    alarms = alarms_in(expected["anomaly"], lambda tick: tick + 1)
    assert user.texts(".happenings li") == alarms and len(alarms) >= 2
    user.press(alarms[-1])
    assert user.text("#headline b") == "Alarm"
    user.field("Answer at reading").fill("300")
    assert user.numbers(".extras") == [expected["anomaly_score"][299], 0]
    assert "limit 1" in user.texts(".axis span")
    user.field("x, reading 300").fill("7")
    assert user.text("#headline b") == "Alarm"
    lines = data.read_text().splitlines()
    user.paste("\n".join([*lines[:60], ",", *lines[60:90]]))
    assert user.text("#stepper").count("Recording of 2") == 1


def test_a_stream_has_the_events_and_steady_classes_of_simulate(visit, example):
    user, (model, data) = visit("activities"), example("activities")
    expected = mcutrain.simulate(model, data).columns
    user.paste(data.read_text("utf-8").replace(",", "\t"))
    events = [f"{name} at {tick + 1:,}" for tick, name in enumerate(expected["event"]) if name]
    assert user.texts(".happenings li") == events and len(events) >= 9
    user.field("Answer at reading").fill("1170")
    assert user.extras() == {"steady": expected["steady"][1169], "event": "none"}
    assert user.text("#headline .truth") == f"Right: it is {LABELS[1]}"


# Sound --------------------------------------------------------------------------------------------


def test_a_wav_of_any_depth_gets_the_answer_of_simulate(visit, example, tmp_path):
    user, model, rng = visit("words"), example("words")[0], np.random.default_rng(5)
    depths = {"PCM_16": "up", "PCM_24": "down", "PCM_32": "wave", "PCM_U8": "up", "FLOAT": "down"}
    for depth, name in depths.items():
        sound = word(name, rng) * (12 if depth == "FLOAT" else 1)
        channels = np.column_stack([sound, sound / 3]) if depth != "PCM_16" else sound
        kind = "WAVEX" if depth == "PCM_24" else "WAV"
        path = write(tmp_path / f"{depth}.wav", channels, subtype=depth, format=kind)
        user.give_file(path)
        expected = mcutrain.simulate(model, path)
        assert user.raw_scores() == expected.outputs[0, :3].tolist()
        assert user.text("#prediction") == expected.columns["prediction"][0]
        assert user.extras()["event"] == (expected.columns["event"][0] or "none")
        assert user.text("#message") == ""


def test_a_long_wav_chosen_by_keyboard_has_the_events_of_simulate(visit, example, tmp_path):
    user, rng = visit("words"), np.random.default_rng(1)
    parts = [part for name in ("up", "wave", "down") for part in (np.zeros(9000), word(name, rng))]
    sound = np.concatenate([*parts, np.zeros(9000)])
    path = write(tmp_path / "talk.wav", sound + rng.normal(0, 0.0005, len(sound)))
    with user.page.expect_file_chooser() as chooser:
        user.field("Choose a WAV file").press("Enter")
    chooser.value.set_files(path)
    user.page.get_by_text("talk.wav").wait_for()
    heard = mcutrain.simulate(example("words")[0], path).columns["event"]
    events = [f"{name} at {(at + 1) / 8000:.2f} s" for at, name in enumerate(heard) if name]
    assert user.texts(".happenings li") == events and events
    user.page.get_by_role("slider", name="Spectrogram").press("End")
    assert user.text("#headline .truth") == "Background is likelier"


def test_the_spectrogram_is_brightest_at_a_tone_and_other_rates_are_noted(visit, tmp_path):
    user = visit("words")
    middle_hz = int(re.sub(r"\D", "", user.texts(".lane:has(canvas) .axis span")[1]))
    tone = 0.3 * np.sin(2 * np.pi * middle_hz * np.arange(22_050) / 44_100)
    user.give_file(write(tmp_path / "tone.wav", tone, 44_100))
    assert "resampled it from 44,100 to 8,000 Hz" in user.text("#message")
    read = "it => [...it.getContext('2d').getImageData(10, 0, 1, it.height).data]"
    from_below = np.reshape(user.page.locator("canvas").evaluate(read), (-1, 4))[::-1]
    assert from_below.sum(axis=1).argmax() == len(from_below) // 2
    (tmp_path / "cut.wav").write_bytes((tmp_path / "tone.wav").read_bytes()[:9000])
    user.give_file(tmp_path / "cut.wav")
    assert "is damaged" in user.text("#message") and user.raw_scores() == []


def test_a_machine_s_sound_has_the_alarms_of_simulate(visit, example, tmp_path):
    user, (model, data) = visit("hum"), example("hum")
    ticks = slice((loaded := mcutrain.load(model)).window - 1, None, loaded.program.hop)
    flags = mcutrain.simulate(model, data).columns["anomaly"]
    seconds = (np.arange(len(flags))[ticks] + 1) / 8000
    alarms = alarms_in(flags[ticks], lambda tick: f"{seconds[tick]:.2f} s")
    assert user.texts(".happenings li") == alarms and alarms
    short = write(tmp_path / "short.wav", machine(100, np.random.default_rng(1), 0.3, 8000))
    user.give_file(short)
    assert user.numbers(".extras")[0] == mcutrain.simulate(model, short).columns["anomaly_score"][0]


# The arithmetic, on more inputs than anyone would type --------------------------------------------


@pytest.mark.parametrize("visit", ["desktop"], indirect=True)
@pytest.mark.parametrize("kind", ["table", "trees", "heating", "map", "denoiser", "operations"])
def test_the_console_equals_the_simulator(visit, example, tmp_path, kind):
    """On 100 inputs: most in the usual range, some far outside it, some with gaps."""
    if kind == "operations":
        model = next(case.model for case in cases() if case.name == "operations0")
        user = visit(mcutrain.report(model, tmp_path / "page.html").path)
    else:
        model = mcutrain.load(example(kind)[0])
        user = visit(kind, **({"show_training_rows": True} if kind == "trees" else {}))
    rng = np.random.default_rng(0)
    low, high = np.tile(np.array([(f.low, f.high) for f in model.features]).T, model.window)
    rows = rng.uniform(low, high, (100, len(low)))
    rows[80:] *= rng.choice([-1e6, -3, 1, 40], rows[80:].shape)
    rows[90:][rng.random(rows[90:].shape) < 0.3] = np.nan
    sent = [[None if math.isnan(each) else each for each in row] for row in rows.tolist()]
    found = user.page.evaluate("rows => rows.map(row => [...mcutrain.run(row).outputs])", sent)
    assert found == model.run(rows).tolist()
    assert len({tuple(each) for each in found}) > 1
    assert user.page.locator("#answer canvas").count() == (kind in ("map", "denoiser"))
