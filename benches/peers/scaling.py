"""Measures how the cost of `harness run` grows, and prints a Markdown table.

Each row alternates two settings in fresh processes, and gives the ratio of their median times.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

HARNESS = Path(__file__).resolve().parents[2] / "target" / "release" / "harness"
ROUNDS = 3
DEFAULTS = {"size": "256m", "threads": "2", "memory": "512m", "reducers": "16", "seed": "2027"}
WORKLOADS = {"zipf": "1000000", "uniform": "10000000"}
WORDS_PER_THOUSAND_SPILLS = {"zipf": "43000", "uniform": "45000"}


def trial(cache: str, workload: str, changes: dict[str, str]) -> dict[str, Any]:
    options = DEFAULTS | {"workload": workload, "vocabulary": WORKLOADS[workload], "cache": cache} | changes
    command = [str(HARNESS), "run", "--json", *(f"--{key}={value}" for key, value in options.items())]
    started = time.perf_counter()
    record: dict[str, Any] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return record | {"wall_seconds": time.perf_counter() - started}


def compare(cache: str, workload: str, name: str, base: dict[str, str], changed: dict[str, str]) -> None:
    rounds = [[trial(cache, workload, changes) for changes in (base, changed)] for _ in range(ROUNDS)]
    sides = list(zip(*rounds, strict=True))
    before, after = (statistics.median(run["seconds"] for run in side) for side in sides)
    memory = " → ".join(str(max(run["peak_rss_bytes"] for run in side) >> 20) for side in sides)
    spills = sides[1][0]["map_spills"] + sides[1][0]["reduce_spills"]
    print(
        f"| {name} | {workload} | {before:.2f} → {after:.2f} | {after / before:.2f} | {memory} | {spills} |", flush=True
    )


def sweep_overhead(cache: str) -> float:
    out = Path(cache, "sweep")
    options = ["--workload=zipf", f"--cache={cache}"]
    # This puts the corpus and its reference answer into the cache.
    subprocess.run([HARNESS, "run", *options], capture_output=True, check=True)
    started = time.perf_counter()
    subprocess.run([HARNESS, "sweep", *options, f"--out={out}"], capture_output=True, check=True)
    seconds = time.perf_counter() - started
    trials: list[float] = [json.loads(line)["seconds"] for line in (out / "trials.jsonl").read_text().splitlines()]
    return seconds / sum(trials) - 1


def main() -> None:
    if not HARNESS.exists():
        sys.exit("run `cargo build --release` first")
    print("| Change | Text | Seconds | Ratio | Peak MiB | Spills after |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as cache:
        for workload in WORKLOADS:
            compare(cache, workload, "128 MiB → 1,280 MiB", {"size": "128m"}, {"size": "1280m"})
            compare(cache, workload, "2 threads → 1", {}, {"threads": "1"})
            compare(cache, workload, "16 reducers → 1,000", {}, {"reducers": "1000"})
            compare(cache, workload, "forced spills", {}, {"force-spill": WORDS_PER_THOUSAND_SPILLS[workload]})
        small = statistics.median(trial(cache, "zipf", {"size": "1m"})["wall_seconds"] for _ in range(21))
        overhead = sweep_overhead(cache)
    print(f"\nThe default sweep takes {overhead:.1%} longer than the sum of its trials.")
    print(f"`harness run` on 1 MiB takes {small * 1000:.0f} ms from start to exit.")


if __name__ == "__main__":
    main()
