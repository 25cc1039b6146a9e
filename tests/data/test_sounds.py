"""Sound files and folders of them, as people save them."""

import os
import shutil
from itertools import product

import numpy as np
import pytest

import mcutrain
from mcutrain.data.opened import Request
from mcutrain.data.readers import is_sound, open_sounds
from mcutrain.data.sound.splits import grouped, split_clips
from mcutrain.errors import McutrainError
from tests.sounds import COURSES, PITCHES, machine, write, write_words


def read(path, **request):
    return open_sounds(Request(path, **request))


def tone(rate, seconds=0.5):
    return 0.25 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype", "tolerance"),
    [
        ("a.wav", 8000, 1, "PCM_16", 2),
        ("a.WAV", 44_100, 2, "PCM_24", 20),
        ("a.wav", 11_025, 1, "PCM_U8", 400),
        ("a.wav", 48_000, 6, "FLOAT", 20),
        ("a.wav", 4000, 1, "PCM_32", 20),
        ("a.flac", 96_000, 2, "PCM_24", 20),
        ("a.ogg", 22_050, 2, "VORBIS", 400),
    ],
)
def test_any_format_gives_the_same_samples(tmp_path, name, rate, channels, subtype, tolerance):
    path = write(tmp_path / name, np.tile(tone(rate)[:, None], channels), rate, subtype=subtype)
    (samples,) = read(path, rate=8000).samples
    assert abs(len(samples) - 4000) <= 1
    assert np.abs(samples[400:3600] - 2**15 * tone(8000)[400:3600]).max() < tolerance


@pytest.mark.parametrize(("rate", "chosen"), [(8000, 8000), (44_100, 16_000)])
def test_the_rate_is_the_files_up_to_that_of_a_microphone(tmp_path, rate, chosen):
    assert read(write(tmp_path / "a.wav", tone(rate), rate)).rate == chosen


@pytest.mark.parametrize(
    ("pattern", "shows_speakers"),
    [
        ("{word}_{speaker}_{take}.wav", True),
        ("{word}/{speaker}_nohash_{take}.wav", True),
        ("{word}/{speaker}/{take}.flac", True),
        ("{word}/{word}{speaker}{take}.wav", False),
        ("{word}.{take}{speaker}.wav", False),
    ],
)
def test_names_give_the_class_and_the_speaker(tmp_path, pattern, shows_speakers):
    folder = write_words(tmp_path / "words", 2, pattern)
    for source in (folder, shutil.make_archive(tmp_path / "zipped", "zip", folder)):
        clips = read(source)
        assert clips.classes == tuple(sorted(COURSES))
        assert all(
            f.startswith(clips.classes[at])
            for f, at in zip(clips.files, clips.answers, strict=True)
        )
        if shows_speakers:
            assert set(clips.speakers) == set(PITCHES)


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        (["3_anna_1", "3_bob_12", "7_anna_1", "7_bob_2"], (3, 7)),
        (["3_anna_1", "3_anna_2", "7_anna_1", "7_anna_2"], (3, 7)),
        (["3_ann_1", "3_bob_1 (2)", "7_ann_1", "7_bob_2", "noise/fan"], ("3", "7", "noise")),
        (["dog_bark_1", "dog_bark_2", "cat_purr_1", "cat_purr_2"], ("cat_purr", "dog_bark")),
        (
            ["fan_on_1", "fan_off_1", "tv_on_1", "tv_off_1"],
            ("fan_off", "fan_on", "tv_off", "tv_on"),
        ),
    ],
)
def test_a_second_word_is_a_speaker_only_if_it_recurs(tmp_path, names, classes):
    for name in names:
        write(tmp_path / f"{name}.wav", tone(8000))
    assert read(tmp_path).classes == classes


def test_classes_can_be_named_where_the_speaker_comes_first(tmp_path):
    folder = write_words(tmp_path, 2, "{speaker}_{word}_{take}.wav")
    clips = read(folder, named_classes=tuple(COURSES))
    assert set(clips.classes) == set(COURSES) and set(clips.speakers) == set(PITCHES)


@pytest.mark.parametrize("group", ["speaker", 2])
def test_a_speaker_stays_on_one_side(tmp_path, group):
    rows = split_clips(grouped(read(write_words(tmp_path)), group), seed=0)
    assert len(rows.test) == 12 and not set(rows.test.speakers) & set(rows.train.speakers)


@pytest.mark.parametrize(
    ("pattern", "speakers"),
    [
        ("{word}/0000000{who}_NO_0{take}.wav", 3),
        ("{word}/{who}/{who}_{take}.wav", 3),
        ("{word}_{who}_{take}.wav", 3),
        ("{word}/{who}{take}.wav", 0),
        ("{word}/2024010{who}_{take}.wav", 0),
        ("{word}/2024-01-0{who}_{take}.wav", 0),
    ],
)
def test_a_speaker_may_be_a_number_before_that_of_the_take(tmp_path, pattern, speakers):
    for name, who, take in product(("yes", "no"), (1, 2, 3), (1, 2)):
        write(tmp_path / pattern.format(word=name, who=who, take=take), tone(8000, 0.1))
    clips = read(tmp_path, named_classes=("yes", "no"))
    assert len(set(clips.speakers)) == speakers


@pytest.mark.parametrize("folders", [("left", "right"), ("yes", "left", "right")])
def test_a_tag_in_every_name_does_not_overrule_the_folders(tmp_path, folders):
    for folder, who in product(folders, (1, 2)):
        write(tmp_path / folder / f"0{who}_NO_01.wav", tone(8000, 0.1))
    clips = read(tmp_path, classes=("no", "yes"), classes_from="folder names")
    assert set(clips.classes) == set(folders)


def test_takes_of_one_class_may_lie_in_their_speakers_folders(tmp_path):
    for name in ("anna/no_1", "anna/no_2", "bob/no_1"):
        write(tmp_path / f"{name}.wav", tone(8000, 0.1))
    assert read(tmp_path, classes=("no", "yes"), classes_from="folder names").classes == ("no",)


def test_many_speakers_are_held_out_without_asking(tmp_path):
    for number in range(50):
        write(
            tmp_path / ("yes", "no")[number % 2] / f"v{number // 2}_nohash_0.wav",
            tone(8000, 0.1 + number / 999),
        )
    rows = split_clips(grouped(read(tmp_path), None), seed=0)
    assert len(rows.test) == 10 and not set(rows.test.speakers) & set(rows.train.speakers)


def test_a_folder_named_test_is_the_test(tmp_path):
    write_words(tmp_path / "training", 2)
    write_words(tmp_path / "testing", 1)
    rows = split_clips(read(tmp_path), seed=0)
    assert (len(rows.train), len(rows.test)) == (18, 9) and rows.test.classes == rows.train.classes


def test_one_long_file_for_each_class_is_split_in_time(tmp_path):
    for name, hertz in (("slow", 100), ("fast", 150)):
        write(tmp_path / f"{name}.wav", machine(hertz, np.random.default_rng(0), 20, 2000), 2000)
    clips = read(tmp_path)
    rows = split_clips(clips, seed=0)
    for code, whole in zip(clips.answers, clips.samples, strict=True):
        sides = (side.take(side.answers == code).samples for side in (rows.train, rows.test))
        assert np.array_equal(np.concatenate([it for side in sides for it in side]), whole)
    assert len(rows.test) == 4


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.6])
def test_a_file_that_was_cut_short_is_named_in_one_line(tmp_path, suffix, kept):
    path = write(tmp_path / f"a{suffix}", machine(100, np.random.default_rng(0), 4), 16_000)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(McutrainError, match=rf"^.*a\{suffix} (is damaged|holds no sound).*$"):
        read(tmp_path)


def test_a_wav_from_a_pipe_that_never_knew_its_length_is_whole(tmp_path):
    path = write(tmp_path / "a.wav", tone(8000))
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    assert len(read(path).samples[0]) == 4000


def test_endless_and_senseless_files_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    write(tmp_path / "long.flac", np.zeros(3_700_000, np.int16), 1000)
    write(tmp_path / "nan.wav", np.full(99, np.nan), subtype="FLOAT")
    write(tmp_path / "slow.wav", np.zeros(99), 10)
    causes = {
        "pipe.wav": "never end",
        "long.flac": "hour",
        "nan.wav": "no numbers",
        "slow.wav": "10 samples",
    }
    for name, cause in causes.items():
        with pytest.raises(McutrainError, match=cause):
            read(tmp_path / name)


def test_sound_is_not_taken_for_a_table_nor_tables_for_sound(tmp_path):
    with pytest.raises(McutrainError, match="is sound"):
        mcutrain.train(write_words(tmp_path / "words", 1), model="mlp")
    write(tmp_path / "logs" / "memo.wav", tone(8000))
    (tmp_path / "logs" / "walk.csv").write_text("x,y\n1,2\n")
    assert not is_sound(tmp_path / "logs")


@pytest.mark.parametrize(
    "text",
    [
        "0.1\t0.2\tyes\n0.25\t0.5\tgo on\n",
        'start;end;label\n1E-01;0,2;yes;\n;;\n0,25;0,5;"go on";\n',
        "\ufeff0,250000\t0,600000\tgo on\r\n\\\t100\t900\r\n\r\n0,100000\t0,200000\tyes \r\n",
    ],
)
def test_a_recording_is_cut_at_the_labels_of_its_track(text, tmp_path):
    path = write(tmp_path / "talk.wav", tone(16_000), 16_000)
    path.with_suffix(".txt").write_bytes(text.encode())
    for source in (path, tmp_path):
        clips = read(source, rate=8000)
        assert [clips.classes[code] for code in clips.answers] == ["yes", "go on"]
        assert list(map(len, clips.samples)) == [800, 2000]
    assert list(map(len, read(path, labelled=False).samples)) == [8000]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.1\t0.1\tyes", 'line 1: "yes" has no length'),
        ("0.1\t0.2\t", "line 1: a label needs"),
        ("0.1\t0.2\tyes\n0.3 0.4 no", "line 2: a label needs"),
        ("7\t8\tyes", "starts after the sound ends"),
        ("0.1\t0.4\tyes\n0.2\t0.3\tno", "overlap at 0.20 s"),
    ],
)
def test_a_label_that_marks_no_sound_is_refused(text, cause, tmp_path):
    path = write(tmp_path / "talk.wav", tone(8000))
    path.with_suffix(".txt").write_text(text)
    with pytest.raises(McutrainError, match=rf"talk\.txt.*{cause}"):
        read(path)


def test_a_transcript_is_no_track_and_a_missing_track_is_named(tmp_path):
    for name in ("a", "b"):
        write(tmp_path / f"{name}.wav", tone(8000))
    (tmp_path / "a.txt").write_text("1 2 3 go")
    assert len(read(tmp_path)) == 2
    (tmp_path / "a.txt").write_text("0.1\t0.2\tyes")
    with pytest.raises(McutrainError, match=r"b\.wav has no labels in b\.txt"):
        read(tmp_path)
