"""The engine's recurrent layers as one operation of autograd. No tensor is copied on the default stream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack, to_dlpack

from anymat._core import Matrix, _RecurrentActivations, _RecurrentStack, _SequenceLayout

Tensors = Sequence[Tensor | None]
DLPACK_CPU = 1


def on_engine(device: torch.device, work: Callable[[], Sequence[Matrix | None]]) -> Tensors:
    """The results of `work` as tensors, ordered with the current stream. The engine uses the default one."""

    def results() -> Tensors:
        return [None if matrix is None else from_dlpack(matrix.__dlpack__()) for matrix in work()]

    # The default stream's handle is 0.
    if device.type != "cuda" or torch.cuda.current_stream(device.index).cuda_stream == 0:
        return results()
    with torch.cuda.device(device):
        current, default = torch.cuda.current_stream(), torch.cuda.default_stream()
        if torch.cuda.is_current_stream_capturing():
            raise NotImplementedError("anymat.torch cannot be captured in a CUDA graph; use torch.nn there")
        default.wait_stream(current)
        with torch.cuda.stream(default):
            borrowed = results()
        current.wait_stream(default)
        # The engine would reuse its memory without waiting for the work that this stream later does on it.
        copies = [None if tensor is None else tensor.clone() for tensor in borrowed]
        default.wait_stream(current)
        return copies


@dataclass(slots=True)
class Lent:
    """A tensor for the engine. Its own methods take several times as long, and order streams again."""

    tensor: Tensor

    def __dlpack__(self, **_: object) -> object:
        return to_dlpack(self.tensor)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (DLPACK_CPU, 0) if self.tensor.is_cpu else self.tensor.__dlpack_device__()


def lent(tensors: Tensors) -> list[Lent | None]:
    """As matrices. DLPack cannot say that a tensor's negation is pending."""

    def rows_of(tensor: Tensor) -> Tensor:
        return (tensor.flatten(0, 1) if tensor.dim() == 3 else tensor).detach().resolve_neg()

    return [None if tensor is None else Lent(rows_of(tensor)) for tensor in tensors]


def shaped(results: Tensors, shapes: Sequence[Sequence[int] | None]) -> Tensors:
    """In place, as PyTorch refuses detach_() on a view."""
    return [
        result if result is None or shape is None else result.resize_(shape)
        for result, shape in zip(results, shapes, strict=True)
    ]


@dataclass
class Call:
    """One call of a module, whose tensors are the tokens, the two states or None, then the weights."""

    stack: _RecurrentStack
    layout: _SequenceLayout
    device: torch.device
    dropout_seed: int | None
    output_shape: Sequence[int]
    state_shape: Sequence[int]
    activations: _RecurrentActivations | None = None

    def forward(self, tensors: Tensors, keep: bool) -> Tensors:
        tokens, hidden, cell, *weights = lent(tensors)

        def work() -> Sequence[Matrix | None]:
            output, new_hidden, new_cell, self.activations = self.stack.forward(
                weights, tokens, self.layout, hidden, cell, keep=keep, dropout_seed=self.dropout_seed
            )
            return output, new_hidden, new_cell

        return shaped(on_engine(self.device, work), [self.output_shape, self.state_shape, self.state_shape])

    def backward(self, tensors: Tensors, gradients: Tensors, needed: Sequence[bool]) -> Tensors:
        # Activations go with the first backward pass, as PyTorch's do. A retained graph makes them again.
        if self.activations is None:
            self.forward(tensors, keep=True)
        activations, self.activations = self.activations, None
        assert activations is not None

        def work() -> Sequence[Matrix | None]:
            of_tokens, of_hidden, of_cell, of_weights = self.stack.backward(
                activations,
                *lent(gradients),
                of_input=needed[0],
                of_state=any(needed[1:3]),
                of_weights=any(needed[3:]),
                keep=False,
            )
            found = [of_tokens, of_hidden, of_cell, *of_weights]
            return [found[index] if wanted else None for index, wanted in enumerate(needed)]

        return shaped(on_engine(self.device, work), [None if own is None else own.shape for own in tensors])


class Recurrence(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, call: Call, keep: bool, *tensors: Tensor | None) -> Tensors:
        context.call = call
        # So that PyTorch refuses a backward pass after one of them has changed.
        context.save_for_backward(*tensors)
        context.set_materialize_grads(False)
        return tuple(call.forward(tensors, keep))

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> Tensors:
        if torch.is_grad_enabled():
            raise NotImplementedError(
                "anymat.torch has no double backward, which create_graph=True asks for; use torch.nn there"
            )
        needed = context.needs_input_grad[2:]
        return None, None, *context.call.backward(context.saved_tensors, gradients, needed)


def apply(call: Call, tensors: Tensors) -> Tensors:
    """The output, and the final hidden and cell state."""
    if torch.jit.is_tracing():
        raise NotImplementedError("anymat.torch cannot be traced; load the state_dict into torch.nn's module")
    keep = torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in tensors)
    # Also with nothing to keep, so that PyTorch refuses the kinds of differentiation that are missing.
    return tuple(Recurrence.apply(call, keep, *tensors))
