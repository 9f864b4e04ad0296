"""Runs the anymat command as a user would, and measures it from outside."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bench.options import BUILD_DIR

# A child's peak memory starts at its parent's, so a small process stands between this one and anymat.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss * 1024}", end="")
sys.exit(status != 0)
"""


class CommandError(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]
    wall_seconds: float
    peak_bytes: int


def run(arguments: Sequence[object], environment: Mapping[str, str] | None = None) -> Outcome:
    program = BUILD_DIR / "anymat"
    if not program.exists():
        raise CommandError(f"{program} is missing: run ./run build, or set ANYMAT_BUILD_DIR")
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", LAUNCHER, program, *map(str, arguments), "--json", "--quiet"],
        env={**os.environ, **(environment or {})},
        capture_output=True,
        text=True,
    )
    output, _, measures = done.stdout.rpartition("\n")
    if done.returncode != 0:
        raise CommandError(done.stderr.strip() or output.strip() or "anymat ended without a message")
    seconds, peak_bytes = measures.split()
    return Outcome(json.loads(output), float(seconds), int(peak_bytes))
