"""What the command line asks of a benchmark section."""

import os
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIR = Path(os.environ.get("ANYMAT_BUILD_DIR", ROOT / "build"))
DATA_DIR = Path(os.environ.get("ANYMAT_TEST_DATA", ROOT.parent / "shared" / "data"))


@dataclass(frozen=True)
class Options:
    devices: list[str]
    case_patterns: list[str]
    seeds: int
    peers: bool
    peer_seconds: float
    # For inputs and results; removed after the run.
    scratch: Path

    def selects(self, *names: str) -> bool:
        return any(fnmatch(name, pattern) for name in names for pattern in self.case_patterns)
