"""DistributedDataParallel as Ascend's tutorials have it, against one CPU model on all the data."""

import copy
import os

import torch
import torch.distributed as dist
import torch_npu  # noqa: F401
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def train(model, batches, device):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for x, y in batches:
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x.to(device)), y.to(device)).backward()
        optimizer.step()


local_rank = int(os.environ["LOCAL_RANK"])
torch.npu.set_device(local_rank)
dist.init_process_group("hccl")

torch.manual_seed(0)
data = TensorDataset(torch.randn(32, 8), torch.randn(32, 2))
alone = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 2))
shared = copy.deepcopy(alone).npu()
if dist.get_rank() > 0:
    nn.init.zeros_(shared[0].weight)  # Rank 0's weights must replace these.
shared = nn.parallel.DistributedDataParallel(shared, device_ids=[local_rank])

sampler = DistributedSampler(data, shuffle=False)
train(shared, DataLoader(data, batch_size=4, sampler=sampler, pin_memory=True), "npu")
train(alone, DataLoader(data, batch_size=4 * dist.get_world_size()), "cpu")
torch.testing.assert_close(shared.module.state_dict(), alone.state_dict(), check_device=False)
print(f"rank {dist.get_rank()} trained on {shared.device}\n", end="")
dist.destroy_process_group()
