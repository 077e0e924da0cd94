#!/usr/bin/env python3
"""Compares the CPU time and peak memory of commands, such as two matrix generators.

    benchmarks/planning.py 'python3 generate_sweep_configs.py ...' 'infersweep matrix ...'

The commands take turns, and each one's best run counts. CPU time includes child processes.
`--tenfold FILE` instead prints a master config file ten times over, for measuring growth.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path


def cpu_seconds(command: list[str]) -> float:
    """The user and system time of one run."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, used = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"this failed, so it was not measured: {shlex.join(command)}")
    return used.ru_utime + used.ru_stime


def peak_megabytes(command: list[str]) -> str:
    """The peak memory of one run. A child of Python would start at Python's own peak."""
    try:
        timed = ["/usr/bin/time", "-f", "%M", *command]
        ran = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        return f"{int(ran.stderr.split()[-1]) / 1024:.1f}"
    except (OSError, subprocess.CalledProcessError):
        return "needs GNU time"


def tenfold(text: str) -> str:
    """Ten copies of every config. Each has its own model, so that none share their evals."""
    line = re.compile(r"^([^\s#][^:\n]*)(:\s*)$|^(  model: .*)$", re.MULTILINE)
    return "\n".join(line.sub(rf"\1\3-copy{copy}\2", text) for copy in range(10))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("commands", nargs="*", help="the first is the one to compare against")
    parser.add_argument("--rounds", type=int, default=10, help="runs of each command")
    parser.add_argument("--tenfold", type=Path, metavar="FILE")
    args = parser.parse_args()
    if args.tenfold:
        print(tenfold(args.tenfold.read_text(encoding="utf-8")))
        return
    if len(args.commands) < 2 or args.rounds < 1:
        parser.error("give two or more commands, and at least one round")

    commands = [shlex.split(command) for command in args.commands]
    rounds = [[cpu_seconds(command) for command in commands] for _ in range(args.rounds)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    print("| CPU ms | first ÷ this | peak MB | command |\n| --- | --- | --- | --- |")
    for command, seconds in zip(commands, best, strict=True):
        figures = f"{seconds * 1000:.1f} | {best[0] / seconds:.2f} | {peak_megabytes(command)}"
        print(f"| {figures} | `{shlex.join(command)}` |")


if __name__ == "__main__":
    main()
