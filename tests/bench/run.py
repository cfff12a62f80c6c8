"""Runs the benchmarks whose names contain any argument, or else all, and prints one table."""

import os
import subprocess
import sys
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]


def get_command(benchmark: Path) -> list[str]:
    if benchmark.name.endswith("_peer_bench.py"):
        return [f"{os.environ['FPD_PEERS']}/bin/python", str(benchmark)]
    return [sys.executable, str(benchmark)] if benchmark.suffix == ".py" else [str(benchmark)]


def main(name_filters: list[str]) -> int:
    import_directories = ("client/python", "tests")
    os.environ["PYTHONPATH"] = os.pathsep.join(
        str(REPOSITORY_ROOT / directory) for directory in import_directories)
    os.environ.setdefault("FPD_BIN", str(REPOSITORY_ROOT / "build/bin"))
    os.environ.pop("FPD_SERVER", None)
    benchmarks = [
        *REPOSITORY_ROOT.glob("tests/bench/**/*_bench.py"),
        *REPOSITORY_ROOT.glob("build/bench/*_bench")]
    selected = [
        path for path in benchmarks
        if not name_filters or any(word in path.name for word in name_filters)]
    if not selected:
        sys.exit("the benchmarks are: " + ", ".join(sorted(path.stem for path in benchmarks)))

    print("| Workload | fpd | Baseline | Baseline value | Ratio | Target |")
    print("|---" * 6 + "|", flush=True)
    failed = [path.name for path in sorted(selected, key=lambda path: path.name)
              if subprocess.run(get_command(path), cwd=REPOSITORY_ROOT).returncode != 0]
    if failed:
        print("failed:", *failed, file=sys.stderr)
    return len(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
