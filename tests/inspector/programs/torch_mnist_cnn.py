"""A small convolutional classifier, trained on random images."""

import argparse

import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.utils.data import DataLoader, TensorDataset


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 8, 3)
        self.conv2 = nn.Conv2d(8, 16, 3)
        self.drop = nn.Dropout(0.25)
        self.hidden = nn.Linear(16 * 12 * 12, 32)
        self.head = nn.Linear(32, 10)

    def forward(self, x):
        x = F.relu(self.conv2(F.relu(self.conv1(x))))
        x = self.drop(F.max_pool2d(x, 2)).flatten(1)
        return F.log_softmax(self.head(F.relu(self.hidden(x))), dim=1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()
    torch.manual_seed(1)
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"
    data = TensorDataset(torch.randn(48, 1, 28, 28), torch.randint(0, 10, (48,)))
    loader = DataLoader(data, batch_size=16, shuffle=True, num_workers=1, pin_memory=True)
    model = Classifier().to(device)
    optimizer = optim.Adadelta(model.parameters())
    schedule = optim.lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.7)
    for epoch in range(args.epochs):
        model.train()
        for images, labels in loader:
            images = images.to(device, non_blocking=True)
            labels = labels.to(device, non_blocking=True)
            optimizer.zero_grad()
            loss = F.nll_loss(model(images), labels)
            loss.backward()
            optimizer.step()
        schedule.step()
        model.eval()
        correct = 0
        with torch.no_grad():
            for images, labels in loader:
                guesses = model(images.to(device)).argmax(dim=1, keepdim=True)
                correct += guesses.eq(labels.to(device).view_as(guesses)).sum().item()
        print(f"epoch {epoch} on {loss.device}: loss {loss.item():.3f}, {correct} right")


if __name__ == "__main__":
    main()
