"""Random programs over aliased views, as lines of Python that run on NumPy arrays and on matrices alike.

In a line, `xp` is NumPy or anymat, `m0`... are the matrices that views are cut from, `t0`... are results that
later lines read or drop, and `host` is the NumPy array whose memory `m0` shares (or `m0` itself).
"""

from dataclasses import dataclass

import numpy as np

DTYPES = ["float32", "float32", "float32", "float64", "int32", "int64"]
MARGIN = 2


@dataclass(frozen=True)
class Line:
    code: str
    # For a line that NumPy may round otherwise: what it writes, and the size that its error goes with.
    rounded: str | None = None
    bound: str | None = None


@dataclass(frozen=True)
class Program:
    inputs: dict[str, np.ndarray]
    lines: list[Line]

    def __str__(self):
        inputs = (f"# {name}: {value.shape} {value.dtype}" for name, value in self.inputs.items())
        return "\n".join([*inputs, *(line.code for line in self.lines)])


def start(program, xp, convert):
    """The variables before the first line."""
    return {"xp": xp, "seen": [], **{name: convert(value) for name, value in program.inputs.items()}}


class _Writer:
    """Runs each line on NumPy as it is written, to know the types that the next one meets."""

    def __init__(self, seed, rows, cols):
        self.rng, self.rows, self.cols = np.random.default_rng(seed), rows, cols
        wide = (rows + MARGIN, cols + MARGIN)
        shapes = [wide, wide, wide[::-1], (rows, 2 * cols), (rows, cols), (rows, cols)]
        # Often of one type, as only then are the longest chains fused.
        dtypes = self.pick(DTYPES, DTYPES[:1], DTYPES[3:4])
        inputs = {
            f"m{i}": self.rng.normal(0, 2, shape).astype(self.pick(*dtypes)) for i, shape in enumerate(shapes)
        }
        self.program = Program(inputs, [])
        self.variables = start(self.program, np, np.copy)
        self.variables["host"] = self.variables["m0"]
        self.targets = []

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def dtype(self, code):
        return np.asarray(eval(code, self.variables)).dtype

    def add(self, code, rounded=None, bound=None):
        exec(code, self.variables)
        self.program.lines.append(Line(code, rounded, bound))

    def temporaries(self):
        return [name for name in ["t0", "t1", "t2"] if name in self.variables]

    def window(self):
        """A view of rows x cols elements, which may overlap others in any way."""
        top, left = self.rng.integers(MARGIN + 1, size=2)
        cut = f"[{top}:{top + self.rows}, {left}:{left + self.cols}]"
        whole = self.pick("m4", "m5", *self.temporaries())
        view = self.pick(
            f"m0{cut}", f"m1{cut}", f"m1{cut}", f"m2.T{cut}", f"m3[:, {left % 2}::2]", *[whole] * 4
        )
        turns = ["[::-1]", "[:, ::-1]", *[".T"] * (self.rows == self.cols)]
        return view + self.pick(*turns, *[""] * 12)

    def matrix(self):
        """Recent targets come back often, as identical views are what is fused."""
        recent = [view for view in self.targets[-2:] if view[:2] in self.variables]
        return self.pick(self.window(), *recent)

    def operand(self):
        matrix, row, col = self.matrix(), self.rng.integers(self.rows), self.rng.integers(self.cols)
        parts = [f"{matrix}[{row}]", f"{matrix}[:, {col}, None]", f"{matrix}[{row}, {col}, ...]"]
        return self.pick(*[matrix] * 6, *parts, "2", "-3", "0.75")

    def expression(self, depth=2):
        """Of operations that IEEE arithmetic makes exact."""
        if depth == 0:
            return self.matrix()
        a, b, c = self.expression(self.rng.integers(depth)), self.operand(), self.operand()
        return self.pick(
            *[f"({a} + {b})", f"({b} - {a})", f"({a} * {b})", f"({a} / (abs({b}) + 1))", f"(-{a})"],
            *[
                f"xp.maximum({a}, {b})",
                f"xp.where({a} > {b}, {c}, {self.matrix()})",
                f"xp.sqrt(abs({a} * 0.5))",
            ],
            *[
                f"({a} * ({b} < {self.matrix()}))",
                f"xp.fmin(xp.fmax({a}, -9), 9).astype('{self.pick(*DTYPES)}')",
            ],
        )

    def target(self):
        self.targets.append(self.matrix())
        return self.targets[-1]

    def fits(self, value, target):
        return np.can_cast(self.dtype(value), self.dtype(target), "same_kind")

    def keep(self):
        self.add(f"{self.pick('t0', 't1', 't2')} = {self.expression()}")

    def drop(self):
        self.add(f"del {self.pick(*self.temporaries())}" if self.temporaries() else self.expression())

    def update(self):
        target, value = self.target(), self.pick(self.operand(), self.expression(1))
        if not self.fits(value, target):
            value = f"xp.fmin(xp.fmax({value} + {target}, -9), 9)"
            self.add(f"{target}[...] = {value}")
            return
        function = self.pick("add", "subtract", "multiply", "minimum")
        forms = [f"{target}[...] {self.pick('+', '-', '*')}= {value}", f"{target}[...] = {value}"]
        other = self.matrix()
        if self.fits(f"{value} + {other}", target):
            forms += [f"xp.{function}({other}, {value}, out={target})"] * 2
        self.add(self.pick(*forms))

    def round(self, call, bound, part=""):
        """`call` lacks its closing bracket. Its result goes to `part` of a view, or is used at once."""
        target = self.target()
        if self.dtype(f"{call})") == self.dtype(target) and self.pick(True, False):
            self.add(f"{call}, out={target}{part})", target + part, bound)
        else:
            self.add(f"result = {call})", "result", bound)
            self.add(f"{self.pick('t0', 't1', 't2')} = {self.matrix()} - result")

    def curve(self):
        self.round(f"xp.tanh({self.expression(1)} * 0.5", "1")

    def reduce(self):
        x, name = self.expression(self.pick(0, 1, 2)), self.pick("sum", "sum", "mean", "max", "argmin")
        axis, part = self.pick((0, "[:1]"), (1, "[:, :1]"), (None, "[:1, :1]"))
        options = f"axis={axis}, keepdims=True"
        self.round(f"xp.{name}({x}, {options}", f"abs({x} * 1.0).sum({options})", part)

    def multiply(self):
        a, b = self.matrix(), self.matrix()
        depth = min(self.rows, self.cols, self.pick(3, 16))
        a, b = f"{a}[:, :{depth}]", f"{b}[:{depth}]"
        self.round(f"xp.matmul({a}, {b}", f"abs({a} * 1.0) @ abs({b} * 1.0)")

    def use_host(self):
        row = self.rng.integers(self.rows)
        self.add(self.pick(f"host[{row}] = 1", f"seen.append(host[{row}].tolist())"))

    def read(self):
        self.add(f"seen.append({self.matrix()}[-1, -1].item())")


def random_program(seed, rows, cols, steps):
    writer = _Writer(seed, rows, cols)
    kinds = [*[writer.keep] * 5, *[writer.update] * 8, *[writer.drop, writer.reduce] * 2]
    kinds += [writer.curve, writer.multiply, writer.use_host, writer.read]
    for _ in range(steps):
        writer.pick(*kinds)()
    return writer.program
