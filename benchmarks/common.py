"""What the benchmarks share: running a whole process under a clock, and where the data lies."""

import argparse
import gzip
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Finished(NamedTuple):
    seconds: float
    peak_gb: float
    output: str


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the data folder; see docs/performance.md")
    return arguments


def python(*arguments, env=None):
    """Run Python with these arguments. Its standard error goes to ours."""
    began = time.monotonic()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(command)}\n{output}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Finished(time.monotonic() - began, peak_bytes / 1e9, output)


def toushi(*arguments):
    return python("-m", "toushi", *arguments)


def evaluate(run, *arguments):
    return json.loads(toushi("evaluate", run, *arguments, "--json").output)


def multi30k(data, part):
    return [data / f"multi30k/{part}.lc.norm.tok.{language}.gz" for language in ("en", "de")]


def read_pairs(path):
    """The sources and the targets of a plain TSV file, which may be compressed."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        lines = file.read().rstrip("\n").split("\n")
    return map(list, zip(*(line.split("\t") for line in lines), strict=True))
