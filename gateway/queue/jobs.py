"""What the queue carries."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

from adapters.messages import Destination, Inbound


class Lane(StrEnum):
    """Workers keep room for each lane apart, so that control never waits behind a turn."""

    TURNS = "turns"
    CONTROL = "control"


class Turn(BaseModel, frozen=True):
    """A message to answer."""

    kind: Literal["turn"] = "turn"
    message: Inbound

    @property
    def destination(self) -> Destination:
        return self.message.destination


class Notice(BaseModel, frozen=True):
    """Words to deliver as they are."""

    kind: Literal["notice"] = "notice"
    destination: Destination
    text: str


class Summary(BaseModel, frozen=True):
    """A conversation whose turns are due to become memories."""

    kind: Literal["summary"] = "summary"
    conversation: str


class Job(BaseModel, frozen=True):
    id: str
    lane: Lane
    line: str
    """The jobs of one line run one at a time, in order."""
    owner: str
    """Whose share of the workers it counts against."""
    work: Turn | Notice | Summary = Field(discriminator="kind")
