"""A token id past the vocabulary, in a program that first uploads 8 GB of weights."""
import torch

torch.manual_seed(0)
chunk = torch.rand(64 << 20)
weights: list[torch.Tensor] = []
for layer in range(32):
    chunk[0] = layer  # so that no two uploads are equal
    weights.append(chunk.cuda())

vocabulary = 1000
model = torch.nn.Sequential(torch.nn.Embedding(vocabulary, 64), torch.nn.Linear(64, 1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    tokens = torch.randint(vocabulary, (32, 16))
    if step == 12:
        tokens[7, 3] = vocabulary  # BUG
    loss = model(tokens.cuda()).square().mean() + weights[step][0]
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, loss.item())
