import math
import os.path as osp
from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

from . import units
from .canvas import Canvas as Surface

T = TypeVar("T")
SIDES: int = 4


class Drawable(Protocol):
    def draw(self, surface: Surface) -> None: ...


class Shape(ABC, Generic[T]):
    name = "shape"

    @abstractmethod
    def area(self): ...


class Circle(Shape[float], units.Measured):
    def __init__(self, radius):
        self.radius = radius

    # Not cached: the radius may change.
    @property
    def area(self):
        squared = square(self.radius)
        return math.pi * squared

    async def save(self, folder):
        def target():
            return osp.relpath(folder, self.describe())

        return target()


def square(x):
    return x * x
