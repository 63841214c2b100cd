"""Work from the common GPU libraries, each part ending in a read-back. Arguments pick parts."""
import sys
from collections.abc import Callable

import torch


def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(*shape).to(dtype).cuda()


def matmul() -> torch.Tensor:
    return random(1024, 512, dtype=torch.bfloat16) @ random(512, 1024, dtype=torch.bfloat16)


def attention() -> torch.Tensor:
    query, key, value = (random(2, 4, 256, 64, dtype=torch.bfloat16) for _ in range(3))
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)


def qr() -> torch.Tensor:
    return torch.linalg.qr(random(256, 128)).Q


def convolution() -> torch.Tensor:
    return torch.nn.functional.conv2d(random(4, 32, 32, 32), random(32, 32, 3, 3), padding=1)


def graph() -> torch.Tensor:
    state, weights = random(64, 64), random(64, 64)
    torch.tanh(state @ weights)  # cuBLAS cannot set itself up inside a capture
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        state.copy_(torch.tanh(state @ weights))
    for _ in range(3):
        captured.replay()
    return state


PARTS: list[Callable[[], torch.Tensor]] = [matmul, attention, qr, convolution, graph]

torch.manual_seed(0)
for part in PARTS:
    if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
        print(part.__name__, part().cpu().float().sum().item())
