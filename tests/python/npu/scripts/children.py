"""Child processes of each kind, which report the chip that they see."""

import subprocess
import sys

import torch
import torch.multiprocessing as mp
import torch_npu
from torch.utils.data import DataLoader


def chip(*unused):
    return torch_npu.npu.get_device_name(), torch.npu.device_count()


def quantize(rank, x, results):
    codes, _ = torch_npu.npu_dynamic_quant(x)
    results.put((*chip(), str(codes.device), codes.tolist()))
    x.neg_()  # The parent shares this memory.


if __name__ == "__main__":
    for method in "fork", "forkserver", "spawn":
        loader = DataLoader([0], num_workers=1, collate_fn=chip, multiprocessing_context=method)
        print(method, *next(iter(loader)))

    results = mp.get_context("spawn").SimpleQueue()
    x = torch.tensor([[9, 9], [1, -4]], dtype=torch.float16, device="npu:1")
    mp.spawn(quantize, args=(x[1:], results))
    print("mp.spawn", *results.get(), x.int().tolist(), flush=True)

    code = "import torch_npu; print('subprocess', torch_npu.npu.get_device_name())"
    subprocess.run([sys.executable, "-c", code], check=True)
