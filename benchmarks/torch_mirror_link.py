"""The peer: the paper's network, loss and optimiser as one would write them in PyTorch."""

import itertools

import torch
from torch import nn
from torch.nn import functional

from nli_jax.models.mirror_link import DECODER_CHANNELS, ENCODER_CHANNELS, MIDDLE_CHANNELS


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class MirrorLink(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def three(make: object) -> nn.ModuleList:
            return nn.ModuleList(make() for _ in range(3))  # type: ignore[operator]

        widths = enumerate(itertools.pairwise((3, *ENCODER_CHANNELS)))
        self.encoder = nn.ModuleList(block(a, b, 2 if level else 1) for level, (a, b) in widths)
        self.middle = three(lambda: nn.Sequential(*(block(n, n) for n in MIDDLE_CHANNELS)))
        before = (MIDDLE_CHANNELS[-1], *DECODER_CHANNELS)
        self.decoder = nn.ModuleList(
            three(lambda: block(3 * a + link, b))  # noqa: B023
            for a, link, b in zip(before, ENCODER_CHANNELS[::-1], DECODER_CHANNELS, strict=False)
        )
        self.output = three(lambda: block(DECODER_CHANNELS[-1], 3))

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        links = []
        for layer in self.encoder:
            links.append(x := layer(x))
        branches = [layers(x) for layers in self.middle]
        for level in self.decoder:
            joined = torch.cat([*branches, links.pop()], dim=1)
            branches = [layer(joined) for layer in level]
            if links:
                branches = [
                    functional.interpolate(y, scale_factor=2, mode="bilinear", align_corners=True)
                    for y in branches
                ]
        return [layer(y) for layer, y in zip(self.output, branches, strict=True)]


def loss(found: list[torch.Tensor], truth: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """truth: [3, B, 3, H, W]. The edge weight is given, which spares the peer a little work."""

    def mse(p: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
        return (weight * (p - t) ** 2).mean()

    def mixed(p: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
        overlap, energy = ((weight * p * x).sum((1, 2, 3), keepdim=True) for x in (t, p))
        return 0.95 * mse(p * overlap / (energy + 1e-12), t) + 0.05 * mse(p, t)

    albedo, shading, specular = (x.float() for x in found)
    return mixed(albedo, truth[0]) + mixed(shading, truth[1]) + mse(specular, truth[2])
