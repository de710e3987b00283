"""Child processes of each kind, which report the chip that they see."""

import subprocess
import sys

import torch
import torch.multiprocessing as mp
import torch_npu
from torch.utils.data import DataLoader


def chip(*unused):
    return torch_npu.npu.get_device_name(), torch.npu.device_count()


def quantize(rank, results):
    x = torch.tensor([[1, -4]], dtype=torch.float16, device=f"npu:{rank + 1}")
    codes, _ = torch_npu.npu_dynamic_quant(x)
    results.put((*chip(), str(codes.device), codes.tolist()))


if __name__ == "__main__":
    for method in "fork", "forkserver", "spawn":
        loader = DataLoader([0], num_workers=1, collate_fn=chip, multiprocessing_context=method)
        print(method, *next(iter(loader)))

    results = mp.get_context("spawn").SimpleQueue()
    mp.spawn(quantize, args=(results,))
    print("mp.spawn", *results.get(), flush=True)

    code = "import torch_npu; print('subprocess', torch_npu.npu.get_device_name())"
    subprocess.run([sys.executable, "-c", code], check=True)
