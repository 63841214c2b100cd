"""Each comment names a line for the test."""

import gpu
import torch
from torch.utils.checkpoint import checkpoint


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2  # own backward


def block(x):
    return x.tanh()  # tanh


torch.manual_seed(0)
kernels = gpu.start_with_torch()
table = torch.nn.Embedding(50, 4)  # table
optimizer = torch.optim.SGD(table.parameters(), 0.1, foreach=True)
ids = torch.randint(50, (8, 16))  # ids
rows = table(ids)  # lookup
norms = Twice.apply(checkpoint(block, rows, use_reentrant=False))  # twice
norms = norms.pow(2).sum(2).sqrt()  # norm
norms.t()[1::2].neg().mean().backward()  # loss
optimizer.step()  # step

shifted = torch.ones(3, 7) + torch.zeros(7, requires_grad=True)  # shift
shifted.neg().sum().backward()  # negated

half = torch.empty(3, 5, dtype=torch.bfloat16)  # half
gpu.library.launch(*gpu.arguments(half[1]))  # custom

gpu.library.begin_capture()
ids.add_(1)  # captured
gpu.library.launch_captured()
print(kernels.digest_of_launches(), table.weight.sum().item())
