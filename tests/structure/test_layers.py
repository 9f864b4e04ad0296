"""Includes point one way: from programs to the public headers, and from a layer to those under it."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Layers of one level, the algorithms, may not include one another.
LEVELS = {"runtime": 0, "matrix": 1, "io": 2, "train": 3, "ica": 4, "gemm": 4, "learn": 4, "nets": 4}
PUBLIC_HEADERS = {
    "runtime": [
        "device",
        "diagnosis",
        "error",
        "export",
        "fork_gate",
        "interruptible",
        "progress",
        "ranks",
        "console",
        "terminal",
    ],
    "matrix": [
        "dtype",
        "features",
        "idle_memory",
        "indexing",
        "linalg",
        "matrix",
        "op_table",
        "ops",
        "random",
        "reductions",
        "sparse",
        "sparse_ops",
    ],
    "io": ["dataset", "io", "memory_source", "output_folder", "record", "source"],
    "train": ["model", "optimizer"],
    "learn": ["learn", "learner"],
    "ica": ["eeg", "ica", "runica", "study"],
    "gemm": ["blas_hook", "gemm"],
    "nets": ["nets", "nets_layers", "nets_ragged", "nets_tape", "nets_text", "nets_training", "recurrent"],
}
UMBRELLA = ROOT / "include/anymat/anymat.h"
# libanymat_blas.so works without the engine, and so without its os_* files.
BLAS_LOADER = ROOT / "apps/blas/loader.cpp"
# The engine and every other program work without MPI.
MPI_PROGRAM = ROOT / "apps/anymat/mpi"
STANDARD_HEADER = re.compile(r"[a-z_]+")
LIBRARY_HEADER = re.compile(r"(fmt|Eigen|xsimd|CLI|nlohmann)/.*|(xxhash|zlib|lz4|lz4frame)\.h")
COMPILER_HEADER = re.compile(r"(\w*intrin|cpuid|isa_availability|arm_neon)\.h")


def includes(*folders):
    """Each include as its file, its name, and the project's file that it means, if any."""
    files = [file for folder in folders for file in sorted((ROOT / folder).rglob("*"))]
    found = []
    for file in (file for file in files if file.suffix in {".h", ".cpp", ".cu", ".cuh"}):
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text("utf-8"), re.MULTILINE):
            places = [(base / name).resolve() for base in (file.parent, ROOT / "include", ROOT / "src")]
            found.append((file, name, next(filter(Path.is_file, places), None)))
    assert found
    return found


def layer_of(file):
    top, folder, *_ = file.relative_to(ROOT).parts
    if top == "src":
        return folder
    layers = [layer for layer, stems in PUBLIC_HEADERS.items() if file.stem in stems]
    assert layers, f"give {file} a layer in PUBLIC_HEADERS"
    return layers[0]


def may_include(layer, other):
    return layer == other or LEVELS[other] < LEVELS[layer]


def test_a_layer_includes_only_itself_and_lower_ones():
    assert [
        f"{file} includes {name}"
        for file, name, target in includes("src", "include")
        if target and file != UMBRELLA and not may_include(layer_of(file), layer_of(target))
    ] == []


def test_programs_include_nothing_internal():
    assert [
        f"{file} includes {name}"
        for file, name, target in includes("apps", "python")
        if target and target.is_relative_to(ROOT / "src")
    ] == []


def test_public_headers_need_only_the_standard_library():
    assert [
        f"{file} includes {name}"
        for file, name, target in includes("include")
        if not (target.is_relative_to(ROOT / "include") if target else STANDARD_HEADER.fullmatch(name))
    ] == []


def test_only_the_os_files_include_an_operating_system():
    assert [
        f"{file} includes {name}"
        for file, name, target in includes("src", "apps")
        if not (target or file.match("src/runtime/os_*") or file == BLAS_LOADER)
        and not (name == "mpi.h" and file.parent == MPI_PROGRAM)
        and not any(kind.fullmatch(name) for kind in (STANDARD_HEADER, LIBRARY_HEADER, COMPILER_HEADER))
    ] == []
