"""The network of examples/convnet.cpp in PyTorch, answering as `libraries train` does."""

import sys
import time

import torch
from torch import nn

BATCH, CLASSES = 20, 10

torch.set_num_threads(1)
torch.manual_seed(1)
network = nn.Sequential(
    *(nn.Conv2d(1, 8, 5), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(16, CLASSES, 5), nn.Flatten()),
)
images, labels = torch.rand(BATCH, 1, 28, 28), torch.arange(BATCH) % CLASSES
optimiser = torch.optim.SGD(network.parameters(), lr=0.1)
for _ in sys.stdin:
    start = time.process_time()
    optimiser.zero_grad()
    nn.functional.cross_entropy(network(images), labels).backward()
    optimiser.step()
    seconds = time.process_time() - start
    print(seconds, (network(images).argmax(1) == labels).float().mean().item(), flush=True)
