"""The values that a model's parameters may take."""

from typing import Annotated

from pydantic import Field

MAX_PARTICLES = 20_000_000

Positive = Annotated[float, Field(ge=1e-12, le=1e12)]
NotNegative = Annotated[float, Field(ge=0, le=1e12)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=MAX_PARTICLES)]
