"""Runs a script in a new Python process."""

import os
import subprocess
import sys

from bench.command import CommandError


def output_of(script: str, **environment: str) -> str:
    """The process finds the packages that this one does."""
    variables = os.environ | environment | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True)
    if done.returncode != 0:
        raise CommandError(done.stderr.strip() or f"Python ended with status {done.returncode}")
    return done.stdout
