"""Every operation, as an expression for anymat, for NumPy with SciPy, and for PyTorch.

`xp` is the library. The other names are the matrices of `sweep.operands`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bench.options import ROOT

OP_TABLE = ROOT / "include/anymat/op_table.h"
ARGUMENTS = {"UNARY": "x", "BINARY": "x, y", "TERNARY": "x, y, p"}
# For functions that are real only on positive numbers, or are meant for booleans or bounds.
OTHER_ARGUMENTS = {
    **dict.fromkeys(["sqrt", "log", "log1p", "gamma", "lgamma", "reciprocal"], "p"),
    **dict.fromkeys(["divide", "floor_divide", "remainder"], "x, p"),
    "power": "p, y",
    "soft_threshold": "x, 0.5",
    "clip": "x, -0.5, 0.5",
    "where": "mask, x, y",
}
# Where a peer has another name, or needs several calls.
NUMPY = {
    "sigmoid": "special.expit(x, out=out)",
    "softplus": "xp.logaddexp(x, 0, out=out)",
    "gamma": "special.gamma(p, out=out)",
    "lgamma": "special.gammaln(p, out=out)",
    "soft_threshold": "xp.subtract(x, xp.clip(x, -0.5, 0.5, out=out), out=out)",
    "multiply_add": "xp.add(xp.multiply(x, y, out=out), p, out=out)",
    "where": "xp.where(mask, x, y)",
}
TORCH = {
    "positive": "out.copy_(x)",
    "rint": "xp.round(x, out=out)",
    "softplus": "functional.softplus(x)",
    "gamma": "xp.lgamma(p, out=out).exp_()",
    **{name: f"xp.{name}(x)" for name in ("isnan", "isinf", "isfinite")},
    "power": "xp.pow(p, y, out=out)",
    "soft_threshold": "functional.softshrink(x, 0.5)",
    "equal": "xp.eq(x, y, out=flags)",
    "multiply_add": "xp.addcmul(p, x, y, out=out)",
}
# These are also timed in float64 and, if they suit it, in int32.
MAIN_FOR_INTEGERS = r"add|multiply|maximum|less|where|(sum|max|argmax)_.*|take_0|transposed_copy"
MAIN_FOR_FLOATS = MAIN_FOR_INTEGERS + r"|divide|sqrt|exp|log|tanh|softmax_1|matmul|matrix_vector"


@dataclass(frozen=True)
class Operation:
    name: str
    anymat: str
    # None: the same expression.
    numpy: str | None = None
    torch: str | None = None
    # Each library draws other numbers, so only their moments can agree.
    is_random: bool = False

    def suits(self, dtype: str) -> bool:
        pattern = {"float32": ".*", "float64": MAIN_FOR_FLOATS, "int32": MAIN_FOR_INTEGERS}[dtype]
        return re.fullmatch(pattern, self.name) is not None


def elementwise() -> Iterator[Operation]:
    for count, rows in re.findall(r"#define ANYMAT_(\w+)_OPS\(ROW\)((?:.*\\\n)+.*)", OP_TABLE.read_text()):
        for name, result in re.findall(r"ROW\((\w+), (\w+),", rows):
            arguments = OTHER_ARGUMENTS.get(name, ARGUMENTS[count])
            out = "flags" if result == "test" else "out"
            yield Operation(name, f"xp.{name}({arguments}, out={out})", NUMPY.get(name), TORCH.get(name))
    yield Operation("add_new", "x + y")
    for other, name in [("1.5", "scalar"), ("row", "row"), ("column", "column"), ("other_layout", "mixed")]:
        yield Operation(f"multiply_{name}", f"xp.multiply(x, {other}, out=out)")


def reductions() -> Iterator[Operation]:
    for axis, suffix in [(0, "0"), (1, "1"), (None, "all")]:
        for name in ("sum", "mean", "argmax", "argmin"):
            yield Operation(f"{name}_{suffix}", f"x.{name}(axis={axis})", torch=f"x.{name}(dim={axis})")
        dims = (0, 1) if axis is None else axis
        for name in ("max", "min"):
            yield Operation(f"{name}_{suffix}", f"x.{name}(axis={axis})", torch=f"x.a{name}(dim={dims})")
        # On these no library can stop early.
        for name, flags in [("any", "none_set"), ("all", "all_set")]:
            yield Operation(
                f"{name}_{suffix}", f"{flags}.{name}(axis={axis})", torch=f"{flags}.{name}({dims})"
            )
        yield Operation(f"var_{suffix}", f"x.var(axis={axis})", torch=f"x.var(dim={dims}, correction=0)")
        call = f"xp.linalg.norm(x, axis={axis})"
        yield Operation(f"norm_{suffix}", call, torch=f"xp.linalg.vector_norm(x, dim={dims})")
        call = f"logsumexp(x, axis={axis})"
        yield Operation(f"logsumexp_{suffix}", f"xp.{call}", f"special.{call}", f"x.logsumexp({dims})")
        call = f"softmax(x, axis={axis})"
        on_torch = "x.flatten().softmax(0).view(x.shape)" if axis is None else f"x.softmax({axis})"
        yield Operation(f"softmax_{suffix}", f"xp.{call}", f"special.{call}", on_torch)


OTHERS = [
    Operation("matmul", "x @ weights"),
    Operation("gram", "x @ y.T"),
    Operation("matrix_vector", "x @ row.T"),
    Operation("vector_matrix", "column.T @ x"),
    Operation("take_0", "xp.take(x, row_order, axis=0)", torch="x.index_select(0, row_order)"),
    Operation("take_1", "xp.take(x, column_order, axis=1)", torch="x.index_select(1, column_order)"),
    Operation("scatter_0", "put(out, row_order, x)", torch="out.index_copy_(0, row_order, x)"),
    Operation("scatter_1", "put(out, (every, column_order), x)", torch="out.index_copy_(1, column_order, x)"),
    Operation(
        "correlate",
        "xp.correlate(x, kernel, out=out)",
        "ndimage.correlate(x, kernel, out, 'constant')",
        "functional.conv2d(x[None], kernel[None, None], padding=2)[0]",
    ),
    Operation("uniform", "random.random(out=out, dtype='f')", torch="out.uniform_()", is_random=True),
    Operation("normal", "random.standard_normal(out=out, dtype='f')", torch="out.normal_()", is_random=True),
    *(
        Operation(f"astype_{dtype}", f"x.astype('{dtype}')", torch=f"x.to(xp.{dtype})")
        for dtype in ("float64", "int32")
    ),
    Operation("transposed_copy", "put(out, every, other_layout)", torch="out.copy_(other_layout)"),
]
OPERATIONS = [*elementwise(), *reductions(), *OTHERS]
