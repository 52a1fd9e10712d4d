"""What a message looks like once its platform no longer matters."""

from pydantic import BaseModel


class Destination(BaseModel, frozen=True):
    """Where a reply goes. With no route, it is a direct message to `user`."""

    platform: str
    user: str
    """The platform's own id for the person, without a prefix."""
    route: dict[str, str] = {}
    """Whatever the adapter needs to answer in place. Only that adapter reads it."""


class Sender(BaseModel, frozen=True):
    principal: str
    """Such as `slack:U1`. Memory and limits are kept under it."""
    aliases: tuple[str, ...] = ()
    """Other principals that name the same person, such as Feishu's union and user ids."""
    name: str | None = None
    external: bool = False
    """From another organisation, or not known to be from this one."""


class Inbound(BaseModel, frozen=True):
    """A message from a person, addressed to the bot."""

    id: str
    """The same on every redelivery, and unique across platforms."""
    sender: Sender
    chat: str
    """The chat as a principal, such as `feishu-chat:oc_1` or `slack-channel:C1`."""
    conversation: str
    """A direct chat, a thread or topic, a group outside topics, or one user's slash commands in a channel."""
    private: bool
    """Whether the sender alone sees the answer."""
    text: str
    """Without the bot's mention. Other people's mentions read `@PRINCIPAL`."""
    names: dict[str, str] = {}
    """The display name of each mentioned principal, where the platform gives one."""
    unsupported: str | None = None
    """The platform's name for the message's type, when it is not text."""
    sent_at: float
    """Unix time, by the platform's clock."""
    destination: Destination


class Part(BaseModel, frozen=True):
    """One platform message's worth of a reply."""

    key: str
    """The same on every attempt and replica: at most 40 of `[a-z0-9-]`."""
    index: int
    markdown: str
