"""The networks. Each maps a particle's invariants, or a frame's image, to one logit for each of its heads."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import nn

from hpcsim.measuring.cache import Arrays
from hpcsim.study.melting import MeltingSettings


class _Defaults(NamedTuple):
    hidden: tuple[int, ...]
    epochs: int
    batch: int
    learning_rate: float


_DEFAULTS = {
    "invariants": _Defaults(hidden=(64, 64), epochs=5, batch=512, learning_rate=3e-3),
    "small": _Defaults(hidden=(128, 128), epochs=5, batch=64, learning_rate=1e-3),
    "paper": _Defaults(hidden=(2000, 2000), epochs=10, batch=64, learning_rate=1e-3),
    "alexnet": _Defaults(hidden=(4096, 4096), epochs=10, batch=64, learning_rate=1e-4),
}
_PAPER_PIXELS = 224
_PIXELS_PER_SPACING = 2.5  # enough to resolve a lattice: 112 pixels for 1936 particles
_MOST_DEFAULT_PIXELS = 512
_MAPPED_LAYERS = 3
_FEWEST_STEPS = 400  # by default a small data set is passed more often, to get these


@dataclass(frozen=True)
class Design:
    """A network and how it is trained, with every default filled in."""

    name: str
    pixels: int | None  # None for a network that reads no images
    hidden: tuple[int, ...]
    epochs: int
    batch: int
    learning_rate: float

    @classmethod
    def choose(cls, settings: MeltingSettings, particles: int, rows: int) -> Design:
        """The design for `rows` training examples from frames of up to `particles` particles."""
        default = _DEFAULTS[settings.network]
        batch = settings.batch or default.batch
        steps_an_epoch = math.ceil(rows / batch)
        return cls(
            name=settings.network,
            pixels=image_side(settings, particles) if settings.reads_images else None,
            hidden=tuple(settings.hidden or default.hidden),
            epochs=settings.epochs or max(default.epochs, math.ceil(_FEWEST_STEPS / steps_an_epoch)),
            batch=batch,
            learning_rate=settings.learning_rate or default.learning_rate,
        )

    def build(self, heads: int, columns: int) -> nn.Sequential:
        """A new network, for examples of `columns` numbers."""
        if self.name == "alexnet" and self.pixels:
            features, width = _convolutions(self.pixels)
            return nn.Sequential(features, nn.Flatten(), *_dense(width, self.hidden, heads, dropout=True))
        return nn.Sequential(nn.Flatten(), *_dense(columns, self.hidden, heads, dropout=False))

    def training_bytes(self, heads: int, columns: int, rows: int) -> int:
        """An estimate of the memory that a step on `rows` examples takes."""
        with torch.device("meta"):
            weights = sum(parameter.numel() for parameter in self.build(heads, columns).parameters())
        activations = columns * (24 if self.name == "alexnet" else 2) + 4 * sum(self.hidden)
        # Five copies: the weights, their gradient, Adam's two moments, and a buffer for casts or for DDP.
        return 4 * (5 * weights + rows * activations)


def image_side(settings: MeltingSettings, particles: int) -> int:
    resolving = min(8 * math.ceil(_PIXELS_PER_SPACING * math.sqrt(particles) / 8), _MOST_DEFAULT_PIXELS)
    return settings.pixels or (resolving if settings.network == "small" else _PAPER_PIXELS)


def _dense(inputs: int, hidden: tuple[int, ...], heads: int, dropout: bool) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise((inputs, *hidden)):
        if dropout:
            layers.append(nn.Dropout(0.5))
        layers += [nn.Linear(before, after), nn.ReLU()]
    return [*layers, nn.Linear(hidden[-1], heads)]


def _convolutions(pixels: int) -> tuple[nn.Sequential, int]:
    """AlexNet's five convolutions, in their single-device widths, and how many numbers they put out."""
    layers: list[nn.Module] = []
    channels, side = 1, pixels
    for width, size, stride, padding, pooled in (
        (64, 11, 4, 2, True),
        (192, 5, 1, 2, True),
        (384, 3, 1, 1, False),
        (256, 3, 1, 1, False),
        (256, 3, 1, 1, True),
    ):
        convolution = nn.Conv2d(channels, width, size, stride, padding)
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")  # or sparse images fade with depth
        nn.init.zeros_(convolution.bias)
        layers += [convolution, nn.ReLU()]
        channels, side = width, (side + 2 * padding - size) // stride + 1
        if pooled:
            layers.append(nn.MaxPool2d(3, 2))
            side = (side - 3) // 2 + 1
    return nn.Sequential(*layers), channels * side**2


def weights_of(network: nn.Module) -> Arrays:
    return {name: value.cpu().numpy() for name, value in network.state_dict().items()}


@torch.no_grad()
def feature_maps(alexnet: nn.Sequential, images: torch.Tensor) -> list[torch.Tensor]:
    """The excitation after each of the first convolutions, averaged over channels: (batch, rows, columns)."""
    maps = []
    for layer in alexnet[0]:
        images = layer(images)
        if isinstance(layer, nn.ReLU):
            maps.append(images.mean(dim=1))
    return maps[:_MAPPED_LAYERS]
