"""Classify point clouds that a C kernel pools. The argument is a folder to build in."""

import ctypes
import subprocess
import sys
from pathlib import Path

import torch

THREADS = 4

library = Path(sys.argv[1]).resolve() / "kernel.so"
source = Path(__file__).with_name("kernel.c")
subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-pthread", source, "-o", library], check=True)
kernel = ctypes.CDLL(str(library))
kernel.pool.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long, ctypes.c_long, ctypes.c_int]
kernel.pool.restype = None


def pool(points):
    total = torch.zeros(points.shape[1])
    kernel.pool(points.data_ptr(), total.data_ptr(), *points.shape, THREADS)
    return total / len(points) ** 0.5


torch.manual_seed(0)
model = torch.nn.Linear(16, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for label in torch.randint(4, (8,)):
    cloud = torch.randn(65536, 16)
    loss = torch.nn.functional.cross_entropy(model(pool(cloud)), label)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
