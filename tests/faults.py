"""Faults for a run to meet. They reach its workers through a sitecustomize module on their path."""

import os
import subprocess
import sys
import textwrap
import time

TABLES = ("images.csv", "animals.csv", "groups.csv", "comparisons.csv", "chords.csv")


def with_startup_code(folder, code):
    """An environment in which each Python process runs `code` first."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(textwrap.dedent(code))
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def on_decoding(folder, action):
    """`action` is a statement that runs in the decoder of each PNG. It may use `data`, the file's bytes."""
    code = f"""
        import ctypes, os, pathlib, time, imagecodecs
        decode = imagecodecs.png_decode
        def faulty(data):
            {action}
            return decode(data)
        imagecodecs.png_decode = faulty
    """
    return with_startup_code(folder, code)


def start(*arguments, **how):
    command = [sys.executable, "-m", "acinus", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **how)


def finish(process):
    printed = process.communicate(timeout=120)[0]
    assert "Traceback" not in printed, printed
    return process.returncode, printed


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def tables(results):
    return {name: (results / name).read_bytes() for name in TABLES}
