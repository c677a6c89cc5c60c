"""How long `mingshi` takes to start, beside a bare `import numba`.

python benchmarks/startup.py [--model MODEL]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

SENTENCE = "鲁迅曾在北京大学任教。"
WARM_ROUNDS, FIRST_ROUNDS = 9, 3


def seconds(arguments: list[str], cache: str) -> float:
    environment, started = os.environ | {"NUMBA_CACHE_DIR": cache}, time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="By default, the built-in model.")
    model = parser.parse_args().model
    tag = ["-m", "mingshi", "tag", SENTENCE, *(["--model", model] if model else [])]
    commands = {
        "import numba": ["-c", "import numba"],
        "mingshi --help": ["-m", "mingshi", "--help"],
        "mingshi tag": tag,
    }
    times: dict[str, list[float]] = {name: [] for name in (*commands, "mingshi tag, the first run")}
    for _ in range(FIRST_ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            times["mingshi tag, the first run"].append(seconds(tag, cache))
            for name in [*commands] * (WARM_ROUNDS // FIRST_ROUNDS):  # In turn, so that noise falls on all.
                times[name].append(seconds(commands[name], cache))
    print("| | Median seconds | Times `import numba` |\n|---|---|---|")
    for name, taken in times.items():
        print(f"| {name} | {median(taken):.2f} | {median(taken) / median(times['import numba']):.1f} |")


if __name__ == "__main__":
    main()
