"""Residual blocks in channels-last, with checkpointing, an average of the weights and a save."""

import copy
import io

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, groups=outputs, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.relu = nn.ReLU(inplace=True)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x):
        out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        out += self.shortcut(x)
        return self.relu(out)


device = torch.device("cuda:0")
body = nn.Sequential(Residual(3, 16, 1), Residual(16, 32, 2))
head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))
model = nn.Sequential(body, head).to(device, memory_format=torch.channels_last)
average = copy.deepcopy(model)
criterion = nn.CrossEntropyLoss(label_smoothing=0.1).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=1e-4)

for _ in range(2):
    images = torch.rand(8, 3, 16, 16, device=device).contiguous(memory_format=torch.channels_last)
    labels = torch.empty(8, dtype=torch.long).random_(10).cuda()
    with torch.autocast("cuda"):
        loss = criterion(head(checkpoint(body, images, use_reentrant=False)), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    with torch.no_grad():
        for slow, fast in zip(average.parameters(), model.parameters(), strict=True):
            slow.mul_(0.99).add_(fast, alpha=0.01)

file = io.BytesIO()
torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, file)
for location in (None, "cpu", device):
    file.seek(0)
    saved = torch.load(file, map_location=location)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    print(saved["model"]["1.2.weight"].device)
print(next(average.parameters()).device, nn.DataParallel(model)(images).shape)
