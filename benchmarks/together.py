#!/usr/bin/env python3
"""Compares the CPU per token of two load generators that differ by a few percent.

A virtual machine's speed changes by more than that between two runs. So in each round both run at
the same time, each against a simulator of its own. Clients are named as in `clients.py`.
"""

from __future__ import annotations

import argparse
import math
import statistics
from concurrent.futures import ProcessPoolExecutor

from clients import Point, add_shared_flags, measure, parse_client, parse_point
from harness import raise_open_files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", nargs=2, type=parse_client, metavar="CLIENT")
    parser.add_argument(
        "--point",
        type=parse_point,
        default=Point(256, 512, 200, 20),
        metavar="CONCURRENCY,REQUESTS,TTFT_MS,ITL_MS",
    )
    parser.add_argument("--input", type=int, default=1024, help="tokens in a prompt")
    parser.add_argument("--output", type=int, default=256, help="tokens in a reply")
    parser.add_argument("--rounds", type=int, default=20)
    add_shared_flags(parser)
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("--rounds must be at least 2, for a spread")
    raise_open_files()
    logs = []
    for number in range(args.rounds):
        # They take turns to start first.
        order = [number % 2, 1 - number % 2]
        with ProcessPoolExecutor(2) as pool:
            runs = {}
            for at in order:
                name, command = args.clients[at]
                runs[at] = pool.submit(measure, name, command, args.point, args)
            first, second = (runs[at].result().cpu_per_million for at in (0, 1))
        print(f"{first:.2f} and {second:.2f} CPU s/Mtok", flush=True)
        logs.append(math.log(first / second))
    mean, reach = statistics.fmean(logs), 2 * statistics.stdev(logs) / math.sqrt(len(logs))
    print(
        f"{args.clients[0][0]} takes {math.exp(mean):.3f} times the CPU of {args.clients[1][0]} "
        f"({math.exp(mean - reach):.3f} to {math.exp(mean + reach):.3f} within two standard errors)"
    )


if __name__ == "__main__":
    main()
