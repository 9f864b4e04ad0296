"""Turns PyTorch's asynchronous work into steps that can be timed."""

import torch

from bench.timing import Step

GRAPH_WARM_UPS = 3


def waiting(step: Step, device: str) -> Step:
    def step_and_wait() -> None:
        step()
        if device == "cuda":
            torch.cuda.synchronize()

    return step_and_wait


def graphed(step: Step) -> Step:
    """The step as a CUDA graph, after GRAPH_WARM_UPS calls. The caller must keep `step` alive."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(GRAPH_WARM_UPS):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay: Step = graph.replay
    return replay
