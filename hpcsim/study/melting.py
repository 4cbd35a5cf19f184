"""The [melting] table of a study: how `learn` looks for a phase transition. Only a tolerance adds data."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hpcsim.observables.registry import check_number, find
from hpcsim.schema import Strict

_Count = Annotated[int, Field(ge=1)]
_Width = Annotated[int, Field(ge=1, le=1_000_000)]
_Positive = Annotated[float, Field(gt=0)]
_FEWEST_ALEXNET_PIXELS = 63  # its strides leave nothing of a smaller image

IMAGES = "images"
# What each network reads, in the words of the report.
_INPUTS = {"invariants": "single particles' invariants", "small": IMAGES, "paper": IMAGES, "alexnet": IMAGES}


def _criterion(name: str) -> str:
    return check_number(find(name)).name


def input_of(network: str) -> str:
    """What a network reads. In the first release all of them read images."""
    return _INPUTS.get(network, IMAGES)


class MeltingSettings(Strict):
    """Where a setting is None, it follows from the network or from the data."""

    along: str | list[str] | None = None
    """The swept parameter to search along, or two for a map. Default: gamma if it has four or more values,
    or else the parameter with the most."""
    phases: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None
    """Names of the phases below and above the transition. Default: from what changes there."""
    tolerance: Annotated[float, Field(ge=1e-4, le=0.5)] | None = None
    """Half the 95% interval, over the value, to which `run` converges each transition by simulating more."""
    budget: _Positive | None = None
    """Minutes after which such a call stops, at the end of a round. The same call carries on."""

    network: Literal["invariants", "small", "paper", "alexnet"] = "invariants"
    """The first reads each particle's invariants, the others images. Given `pixels`, the default is small."""
    pixels: Annotated[int, Field(ge=4, le=4096)] | None = None
    hidden: Annotated[list[_Width], Field(min_length=1, max_length=16)] | None = None
    """Widths of the dense hidden layers."""
    epochs: _Count | None = None
    batch: _Count | None = None
    """Particles or images in one step, over all ranks."""
    learning_rate: _Positive | None = None
    training: Literal["shared", "per-split"] = "shared"
    """One network with a head for each trial split, or the paper's one training for each."""

    criterion: bool = True
    """Whether to train and save a classifier on the labels that confusion gives."""
    unseen: dict[str, list[float]] = Field(default_factory=dict)
    """Parameter values kept from the criterion and from the choice of thresholds, as {f = [5, 10]}."""
    compare: list[Annotated[str, AfterValidator(_criterion)]] | None = None
    """Observables to measure and score as criteria. Default: those that suit what changes."""
    cluster_cutoff: _Positive = 2 ** (1 / 6)
    """Particles closer than this belong to one cluster. Default: the range of the WCA potential."""
    structure: bool = False
    """Whether to add g(r), S(k) and the distribution of local density at every point."""
    probe: bool = False
    """Whether to look for intermediate phases."""
    probe_resolution: _Positive | None = None
    """Half the distance between the two points that the probe compares. Default: half a grid step."""

    @property
    def directions(self) -> list[str | None]:
        """`along` as a list, in which None leaves the choice to the data."""
        return [*self.along] if isinstance(self.along, list) else [self.along]

    @property
    def reads_images(self) -> bool:
        return input_of(self.network) == IMAGES

    @model_validator(mode="before")
    @classmethod
    def _pixels_mean_images(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"network": "small", **values} if values.get("pixels") is not None else values

    @model_validator(mode="after")
    def _one_or_two_directions(self) -> Self:
        if not 1 <= len(set(self.directions)) == len(self.directions) <= 2:
            raise ValueError(f"along takes one parameter, or two different ones for a map, not {self.along}")
        return self

    @model_validator(mode="after")
    def _enough_pixels(self) -> Self:
        if self.network == "alexnet" and self.pixels and self.pixels < _FEWEST_ALEXNET_PIXELS:
            raise ValueError(f"pixels is {self.pixels}, and AlexNet needs {_FEWEST_ALEXNET_PIXELS} or more")
        return self
