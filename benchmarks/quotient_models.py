"""Small networks that reshape by quotients of their sizes. `k` is a window or a scale."""

import torch
from torch import nn
from torch.nn import functional as F

CHANNELS = 4


def attend(x):
    """Two heads of attention over the next-to-last dimension."""
    heads = x.unflatten(-1, (2, -1)).transpose(-2, -3)
    weights = (heads @ heads.transpose(-1, -2)).softmax(-1)
    return (weights @ heads).transpose(-2, -3).flatten(-2)


class Network(nn.Module):
    def __init__(self, k):
        super().__init__()
        self.k = k
        self.stem = nn.Conv2d(3, CHANNELS, 3, stride=2, padding=1)

    def padded(self, x):
        return F.pad(x, (0, -x.shape[-1] % self.k, 0, -x.shape[-2] % self.k))


class PixelShuffle(Network):
    def forward(self, x):
        y = F.pixel_unshuffle(self.padded(self.stem(x)), self.k)
        y = F.pixel_shuffle(F.avg_pool2d(y, 2), self.k)
        return y.flatten(2).transpose(1, 2).reshape(-1, CHANNELS * self.k)


class SpaceToDepth(Network):
    def forward(self, x):
        k = self.k
        for _ in range(2):
            b, c, h, w = x.shape
            x = x.view(b, c, h // k, k, w // k, k).permute(0, 3, 5, 1, 2, 4)
            x = x.reshape(b, -1, h // k, w // k)
        return x.flatten(2).transpose(1, 2).reshape(b, w // k, -1)


class Windows(Network):
    def forward(self, x):
        k, x = self.k, self.stem(x)
        y = self.padded(x).permute(0, 2, 3, 1).roll((-1, -1), (1, 2))
        _, h, w, c = y.shape
        y = y.view(-1, h // k, k, w // k, k, c).transpose(2, 3).reshape(-1, k * k, c)
        y = attend(y).view(-1, h // k, w // k, k, k, c).transpose(2, 3).reshape(-1, h, w, c)
        return y[:, : x.shape[2], : x.shape[3]].contiguous().flatten(1, 2)


class Grid(Network):
    """The number of windows is fixed, so their size is a quotient."""

    def forward(self, x):
        k, (b, c, h, w) = self.k, x.shape
        y = x.view(b, c, k, h // k, k, -1).permute(0, 2, 4, 3, 5, 1).reshape(b * k * k, -1, c)
        y = y.softmax(1).view(b, k, k, h // k, -1, c).permute(0, 5, 1, 3, 2, 4)
        return y.reshape(b, c, -1, w)


class PatchMerging(Network):
    def forward(self, x):
        y = self.stem(x).permute(0, 2, 3, 1)
        for _ in range(self.k):
            b, h, w, c = y.shape
            y = attend(y.reshape(b, -1, c)).view(b, h, -1, c)
            y = F.pad(y, (0, 0, 0, w % 2, 0, h % 2))
            y = torch.cat([y[:, i::2, j::2] for i in (0, 1) for j in (0, 1)], -1)
        return y.flatten(1, 2)


class Patches(Network):
    def forward(self, x):
        k, (b, c, h, w) = self.k, x.shape
        y = x.reshape(b * c * (h // k), k, w // k, k).transpose(1, 2).reshape(b, c, -1, k * k)
        y = y.transpose(1, 3).reshape(b * k * k, -1, c).softmax(1)
        y = y.reshape(b, k * k, -1, c).transpose(1, 3).reshape(-1, w // k, k, k)
        return y.transpose(1, 2).reshape(b, c, h, -1)


class Blocks(Network):
    """Attention within blocks of the flattened image."""

    def forward(self, x):
        y = self.stem(x).flatten(2).transpose(1, 2)
        b, n, c = y.shape
        y = F.pad(y, (0, 0, 0, -n % self.k)).reshape(b, -1, self.k, c)
        y = attend(torch.cat([y, y.roll(1, 1)], 2))[:, :, : self.k]
        return y.reshape(b, -1, c)[:, :n]


# Each has its class, its `k`, and an example's batch, height and width.
MODELS = {
    "pixel_shuffle": (PixelShuffle, 2, (3, 42, 58)),
    "space_to_depth": (SpaceToDepth, 2, (5, 24, 40)),
    "windows": (Windows, 4, (3, 45, 70)),
    "grid": (Grid, 4, (5, 24, 44)),
    "patch_merging": (PatchMerging, 2, (3, 46, 70)),
    "patches": (Patches, 2, (5, 22, 34)),
    "blocks": (Blocks, 8, (3, 22, 38)),
}
