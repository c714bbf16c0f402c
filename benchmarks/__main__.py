"""`python -m benchmarks` runs every benchmark; with names, those that start with one, as in `storage probes`."""

import subprocess
import sys

STORAGE = ["s3", "folder", "built_in", "kv", "memory"]
PROBES = ["small_round", "large_fleet", "report", "proof", "month", "hygiene", "publish"]
BENCHMARKS = [
    *(f"storage.{name}" for name in STORAGE),
    "follow",
    "commands",
    "operations",
    "pages",
    "idle_server",
    *(f"probes.{name}" for name in PROBES),
]


def main():
    names = sys.argv[1:] or BENCHMARKS
    if unknown := [name for name in names if not any(benchmark.startswith(name) for benchmark in BENCHMARKS)]:
        sys.exit(f"There is no benchmark {unknown[0]}. Choose from {', '.join(BENCHMARKS)}.")
    failed = []
    for benchmark in BENCHMARKS:
        if benchmark.startswith(tuple(names)):
            print(f"\n== {benchmark}", flush=True)
            # A process each, so that none inherits another's imports, memory or environment.
            if subprocess.run([sys.executable, "-m", f"benchmarks.{benchmark}"]).returncode:
                failed.append(benchmark)
    sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
