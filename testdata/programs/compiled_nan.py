"""A compiled loss takes the logarithm of a probability that has underflowed to zero."""
import sys

import torch


@torch.compile
def loss_of(scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return -(targets * scores.softmax(1).log()).sum(1)


torch.manual_seed(0)
net = torch.nn.Linear(16, 8).cuda()
optimizer = torch.optim.SGD(net.parameters(), 0.01)
targets = torch.eye(8).repeat(4, 1).cuda()
for step in range(8):
    x = torch.randn(32, 16)
    if step == 5:
        x[20] *= 1000
    loss = loss_of(net(x.cuda()), targets).mean()  # BUG: log_softmax would bear it
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if loss.isnan():
        sys.exit(f"step {step}: the loss is nan")
