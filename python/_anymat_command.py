"""Starts the `anymat` program. It is outside the package, so that the command need not import NumPy."""

import os
import subprocess
import sys
from pathlib import Path


def main() -> None:
    command = [str(Path(__file__).with_name("anymat") / "anymat"), *sys.argv[1:]]
    if sys.platform == "win32":
        # There, exec would return to the shell before the program has finished.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
