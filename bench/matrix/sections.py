"""The sections of the matrix benchmark."""

from bench.matrix.memory import measure_memory
from bench.matrix.programs import measure_programs
from bench.matrix.startup import measure_startup
from bench.matrix.sweep import measure_sweep

SECTIONS = {
    "programs": measure_programs,
    "sweep": measure_sweep,
    "startup": measure_startup,
    "memory": measure_memory,
}
