"""Videos and the window."""

import os
import shutil
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest

from agentzoo.errors import AgentZooError
from agentzoo.evaluation import screens


def describe(path):
    return subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-i", path], capture_output=True, text=True).stderr


def first_frame(path):
    command = [
        imageio_ffmpeg.get_ffmpeg_exe(),
        "-i",
        path,
        *["-frames", "1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"],
    ]
    return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.uint8).reshape(-1, 3)


def test_breakout_is_recorded_in_colour_at_game_speed_with_no_system_ffmpeg(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    (steps,) = cli.json("enjoy", "ddqn-breakout", "--video", "clips/out.mp4")["lengths"]
    assert [path.name for path in Path("clips").iterdir()] == ["out.mp4"]
    frames, seconds = imageio_ffmpeg.count_frames_and_secs("clips/out.mp4")
    assert frames == steps and seconds == pytest.approx(steps / 15, abs=0.2)
    assert "h264" in describe("clips/out.mp4") and "yuv420p" in describe("clips/out.mp4")
    pixels = first_frame("clips/out.mp4").astype(int)
    for brick in ([200, 72, 72], [66, 72, 200]):
        assert (np.abs(pixels - brick).max(axis=1) < 12).mean() > 0.01


def test_a_gif_lasts_as_long_as_the_episode(cli, cartpole_run):
    (steps,) = cli.json("enjoy", cartpole_run.run, "--video=-odd: name.gif")["lengths"]
    path = Path("-odd: name.gif").absolute()
    assert path.read_bytes().startswith(b"GIF89a")
    assert imageio_ffmpeg.count_frames_and_secs(path)[1] == pytest.approx(steps / 50, abs=0.1)


def test_memory_is_flat_over_a_ten_minute_video():
    frame = np.zeros((401, 31, 3), np.uint8)
    tracemalloc.start()
    with screens.video(Path("long.mp4"), 15, frame) as show:
        for _ in range(9000):
            show(frame)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * frame.nbytes
    assert "Duration: 00:10:00" in describe("long.mp4")


def test_a_failed_recording_leaves_the_earlier_file(monkeypatch):
    Path("out.mp4").write_text("earlier")
    monkeypatch.setattr(screens, "_encoding", lambda *_: ["-c:v", "no-such-codec"])
    frame = np.zeros((400, 400, 3), np.uint8)
    with pytest.raises(AgentZooError, match="could not write"), screens.video(Path("out.mp4"), 15, frame) as show:
        show(frame)
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_what_cannot_be_shown_is_refused(cli, cartpole_run, monkeypatch):
    Path("file").touch()
    assert ".mp4 or .gif" in cli.refuses("enjoy", cartpole_run.run, "--video", "out.avi")
    assert "not a folder" in cli.refuses("enjoy", cartpole_run.run, "--video", "file/out.mp4")
    if sys.platform == "linux":
        assert "no screen" in (said := cli.refuses("enjoy", cartpole_run.run)) and "--video" in said
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert "pip install" in cli.refuses("enjoy", cartpole_run.run, "--video", "out.mp4")
    assert not Path("out.mp4").exists()


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="needs Xvfb")
def test_the_window_shows_the_game(tmp_path):
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24", "-fbdir", tmp_path, "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        display = {"DISPLAY": f":{int(server.stdout.readline())}"}
        player = subprocess.Popen(
            [sys.executable, "-m", "agentzoo", "enjoy", "ddqn-breakout"], env=os.environ | display
        )
        try:
            red_bricks, deadline = bytes([72, 72, 200, 0]) * 200, time.monotonic() + 60
            while red_bricks not in (tmp_path / "Xvfb_screen0").read_bytes().replace(b"\xff", b"\0"):
                assert player.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            player.terminate()  # which SDL turns into closing the window
            assert player.wait(20) == 0
        finally:
            player.kill()
            player.wait()
            server.terminate()
