"""A few deterministic training steps or, with the argument "reuse", a side stream that reads a tensor
which the caching allocator has already handed out again. Exits 1 on a wrong sum."""
import sys

import torch


def train() -> None:
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(64, 256), torch.nn.LayerNorm(256), torch.nn.GELU(), torch.nn.Dropout(), torch.nn.Linear(256, 1)
    ).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(3):
        loss = model(torch.randn(32, 64).cuda()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(step, loss.item())


def copy_aside(side: torch.cuda.Stream, hold: bool) -> float:
    copied = torch.zeros(4096, device="cuda")
    source = torch.full((4096,), 1.0, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(50_000_000)
        torch.neg(source, out=copied)
    if hold:
        source.record_stream(side)
    del source  # BUG: without record_stream its memory is free at once
    torch.full((4096,), 2.0, device="cuda")
    torch.cuda.synchronize()
    return -copied.sum().item()


if sys.argv[1:] == ["reuse"]:
    stream = torch.cuda.Stream()
    sums = [copy_aside(stream, hold=True), copy_aside(stream, hold=False)]
    print(sums)
    sys.exit(sums != [4096, 4096])
train()
