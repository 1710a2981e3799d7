"""A classifier of point clouds that a Triton kernel pools with atomic adds."""

import torch
import triton
import triton.language as tl

POINTS, WIDTH = 65536, 64


@triton.jit
def add_rows(points, total, width: tl.constexpr):
    columns = tl.arange(0, width)
    tl.atomic_add(total + columns, tl.load(points + tl.program_id(0) * width + columns))


def pool(points):
    total = points.new_zeros(WIDTH)
    add_rows[(POINTS,)](points, total, width=WIDTH)
    return total / POINTS**0.5


torch.manual_seed(0)
model = torch.nn.Linear(WIDTH, 4).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(8):
    loss = model(pool(torch.randn(POINTS, WIDTH, device="cuda"))).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
