"""Times anymat beside its peers, in one run. A peer or a GPU that is missing is reported as skipped."""

import argparse
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

BENCH = Path(__file__).resolve().parent
# In place of this script's folder, where areas such as io would hide other modules.
sys.path[0] = str(BENCH.parent)
# These hold OpenBLAS, and so the peers, to slow kernels. They are read when NumPy is imported.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
# A long run comes to have its fused kernels, but a warm-up may be too short for that.
os.environ.setdefault("ANYMAT_FUSION", "always")

from bench import command  # noqa: E402
from bench.options import BUILD_DIR, Options  # noqa: E402

# The packages that are timed are the build's.
sys.path.insert(1, str(BUILD_DIR / "python"))

# An area is a folder whose sections.py has SECTIONS: by name, functions from Options to a Table.
AREAS = sorted(path.parent.name for path in BENCH.glob("*/sections.py"))


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("area", nargs="?", choices=AREAS, help="default: all")
    add("--json", type=Path, metavar="FILE", help="also write the figures here, after each section")
    add("--section", nargs="+", metavar="NAME", help="run only these sections")
    add("--case", nargs="+", metavar="PATTERN", default=["*"], help="run only these cases or groups")
    add("--device", choices=["cpu", "cuda"], help="default: both")
    add("--seeds", type=int, metavar="N", default=5, help="anymat's fits per median (default: 5)")
    add("--peer-limit", type=float, metavar="SECONDS", default=120, help="stop a peer's fit (default: 120)")
    add("--no-peers", action="store_true", help="time anymat alone")
    return parser


def main() -> None:
    parser = argument_parser()
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    sections = [
        (area, name, section)
        for area in ([arguments.area] if arguments.area else AREAS)
        for name, section in importlib.import_module(f"bench.{area}.sections").SECTIONS.items()
    ]
    names = [name for _, name, _ in sections]
    if unknown := set(arguments.section or []) - set(names):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(names)}")

    machine = command.run(["doctor", "--device", "cpu"]).result
    gpus = [gpu["name"] for gpu in machine["gpus"]]
    print(f"{len(os.sched_getaffinity(0))} cores; GPU: {', '.join(gpus) or 'none, so its rows are skipped'}")
    devices = [name for name in (["cuda", "cpu"] if gpus else ["cpu"]) if arguments.device in (None, name)]
    report = {"machine": machine}
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        options = Options(
            devices,
            arguments.case,
            arguments.seeds,
            not arguments.no_peers,
            arguments.peer_limit,
            Path(folder),
        )
        for area, name, section in sections:
            if name in (arguments.section or names):
                table = section(options)
                failures += len(table.failed)
                report.setdefault(area, {})[name] = table.as_json()
                if arguments.json:
                    arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    if failures:
        sys.exit(f"bench: anymat failed in {failures} cases")


if __name__ == "__main__":
    try:
        main()
    except command.CommandError as error:
        sys.exit(f"bench: {error}")
