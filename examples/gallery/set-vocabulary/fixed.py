"""A bigram language model over words."""

import torch
from torch import nn

TEXT = """the river runs past the mill and the mill turns the stone that grinds the grain
the baker buys the flour and bakes the bread that feeds the town beside the river"""

words = TEXT.split()
vocabulary = {word: index for index, word in enumerate(sorted(set(words)))}
tokens = torch.tensor([vocabulary[word] for word in words])

torch.manual_seed(0)
model = nn.Sequential(nn.Embedding(len(vocabulary), 16), nn.Linear(16, len(vocabulary)))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

for step in range(8):
    loss = nn.functional.cross_entropy(model(tokens[:-1]), tokens[1:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} perplexity {loss.exp().item():.2f}")
