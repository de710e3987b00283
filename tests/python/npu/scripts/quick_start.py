"""A CUDA training script, moved to the npu by the three imports of torch_npu's quick start."""

import torch
import torch_npu  # noqa: F401
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch_npu.contrib import transfer_to_npu  # noqa: F401
from torch_npu.npu import amp

torch.manual_seed(0)
device = torch.device("cuda:0")

# The class of an image is which of its quarters is bright.
classes = torch.arange(64) % 4
quarters = torch.eye(4)[classes].view(-1, 1, 2, 2)
images = nn.functional.interpolate(quarters, scale_factor=4) + 0.2 * torch.randn(64, 1, 8, 8)
loader = DataLoader(TensorDataset(images, classes), batch_size=16, shuffle=True, pin_memory=True)

layers = nn.Conv2d(1, 4, 3, padding=1), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(64, 4)
model = nn.Sequential(*layers).to(device)
criterion = nn.CrossEntropyLoss().to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
scaler = amp.GradScaler()

for _ in range(8):
    for x, y in loader:
        with amp.autocast():
            logits = model(x.to(device))
            loss = criterion(logits, y.to(device))
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, "checkpoint.pt")
model.load_state_dict(torch.load("checkpoint.pt", map_location=device)["model"])
right = model(images.cuda()).argmax(1) == classes.cuda()
print(logits.device, logits.dtype, loss.dtype, right.sum().item())
