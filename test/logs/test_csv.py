"""A file as people save it gives the clean file's result, or a message with the cause."""

import re
from datetime import UTC, datetime

import pandas as pd
import pytest
from bags import odometry_fields, rover, rover_messages, write_bag

ROWS = rover(8)
NAMES = "--state", "v,w", "--command", "push,turn"
CLEAN = "time,v,w,push,turn\n" + "".join(
    f"{step / 20:.2f},{v:.5f},{w:.5f},{a:.3f},{b:.3f}\n"
    for step, (*_, v, w, a, b) in enumerate(ROWS)
)


def times(convert, name="time"):
    body = re.sub(r"(?m)^[\d.]+(?=,)", lambda found: convert(float(found[0])), CLEAN)
    return body.replace("time", name, 1)


def date(form):
    """Midnight of 2 November comes three seconds in."""
    return times(lambda t: datetime.fromtimestamp(1_698_969_597 + t, UTC).strftime(form))


def noted(notes):
    """With a column of notes, by line."""
    notes = {0: "note"} | notes
    return "".join(f"{line},{notes.get(i, '')}\n" for i, line in enumerate(CLEAN.splitlines()))


VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "padding": CLEAN.replace(",", " , "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "upper case": CLEAN.upper(),
    "title": "Rover run, day 2\nrate,20\n\n" + CLEAN,
    "units row": CLEAN.replace("turn\n", "turn\ns,m/s,rad/s,-,-\n"),
    "empty rows": CLEAN.replace("\n1.00", "\n\n,,,,\n1.00") + "\n\n",
    "comments": "# " + CLEAN.replace("\n1.00", "\n# paused\n1.00"),
    "a comment with commas": "# run two, hall B, new tyres, full battery, dry, warm\n" + CLEAN,
    "stray quotes": noted({20: '"start', 90: 'end"', 120: '"again', 130: '5" wheel'}),
    "a note of several lines": noted({20: '"stopped,\n\nthen ""went"" on"'}),
    "a padded note": noted({20: "ok\0\0"}),
    "a long note": noted({20: "x" * 200_000}),
    "zeros after a power cut": CLEAN + "8.00,0.1" + "\0" * 4096,
    "repeated header": CLEAN.replace("\n1.00", "\ntime,v,w,push,turn\n1.00"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "pandas index": "".join(
        f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())
    ),
    "milliseconds": times(lambda t: str(round(1000 * t)), "Time (ms)"),
    "epoch nanoseconds": times(lambda t: str(1_700_000_000 * 10**9 + round(1e9 * t)), "stamp"),
    "ISO dates": date("%Y-%m-%dT%H:%M:%S.%fZ"),
    "day first": date("%d.%m.%Y %H:%M:%S.%f"),
    "month first": date("%m/%d/%Y %I:%M:%S.%f %p"),
    "time of day": date("%H:%M:%S.%f"),
    "minutes and seconds": date("%M:%S.%f"),
}


@pytest.fixture
def replay(ingp, tmp_path):
    def run(text, *options, encoding="utf-8"):
        (tmp_path / "log.csv").write_text(text, encoding=encoding, newline="")
        return ingp(tmp_path / "log.csv", *(options or NAMES))

    return run


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_ordinary_variant_gives_the_same_result(replay, variant):
    expected, result = replay(CLEAN), replay(VARIANTS[variant])
    assert (result["samples"], result["skipped"]) == (expected["samples"], 0) == (31, 0)
    assert result["rmse"] == pytest.approx(expected["rmse"], rel=1e-3)


def test_a_rate_stands_in_for_the_time(replay):
    assert replay(CLEAN.replace("time", "k"), *NAMES, "--rate", 20)["rmse"] == pytest.approx(
        replay(CLEAN)["rmse"]
    )


@pytest.mark.parametrize("cell", ["", "nan", "inf", "#N/A", "1e300"])
def test_missing_values_are_skipped_and_counted(replay, cell):
    result = replay(re.sub(r"(?m)^(1\.10|2\.10),[^,]*", rf"\1,{cell}", CLEAN))
    assert (result["samples"], result["skipped"]) == (31, 2) and "line 24" in result[
        "first_skipped"
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (re.sub(r"(?m)^1\.00,[^,]*", "1.00,fast", CLEAN), "line 22: 'fast' in 'v'"),
        (
            re.sub(r"(?m)^1\.00,[^,]*", '1.00,"1,234"', CLEAN),
            "line 22: '1,234' in 'v' is ambiguous",
        ),
        (CLEAN.replace("\n1.00,", "\n1.00,7,"), "line 22: more cells"),
        (CLEAN.replace("push", "pusher"), "did you mean 'pusher'"),
        (CLEAN.replace("turn", "v", 1), "turn"),
        (CLEAN.replace("time", "k"), "--time"),
        (times(lambda t: str(round(1000 * t))), "too much for seconds"),
        (times(lambda t: f"{100 - t:.2f}"), "go backwards"),
        (CLEAN.partition("\n")[2], "no header"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("", "no header"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_anything_else_is_refused_with_its_cause(replay, text, cause):
    with pytest.raises(SystemExit, match=re.escape(cause)):
        replay(text)


def test_utf16_is_named(replay):
    with pytest.raises(SystemExit, match="UTF-8"):
        replay(CLEAN, encoding="utf-16")


def test_exports_of_a_bag_give_the_bags_result(ingp, tmp_path):
    expected = ingp(write_bag(tmp_path / "bag", rover_messages(ROWS)))
    states = pd.DataFrame([odometry_fields(row) for row in ROWS], index=ROWS[:, 0] + 1e-4)
    commands = pd.DataFrame({"linear.x": ROWS[:, 6], "angular.z": ROWS[:, 7]}, index=ROWS[:, 0])
    commands = commands.reindex(
        columns=[f"{p}.{a}" for p in ("linear", "angular") for a in "xyz"], fill_value=0.0
    )
    tables = {"odom": states, "cmd_vel": commands}
    parts = [
        table.rename(columns=lambda c, t=topic: f"/{t}/{c.replace('.', '/')}")
        for topic, table in tables.items()
    ]
    pd.concat(parts).sort_index().sort_index(axis=1).to_csv(
        tmp_path / "plotjuggler.csv", index_label="__time"
    )
    (tmp_path / "echo").mkdir()
    for topic, table in tables.items():
        table = table.add_prefix("field.").set_axis((table.index * 1e9).astype("int64"))
        table.to_csv(tmp_path / "echo" / f"{topic}.csv", index_label="%time")
    for log in ("plotjuggler.csv", "echo"):
        result = ingp(tmp_path / log)
        assert result["samples"] == expected["samples"] and result["rmse"] == pytest.approx(
            expected["rmse"], rel=0.02
        )
