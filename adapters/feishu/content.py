"""What a message holds: its words as Markdown, and its attachments."""

import re
from contextlib import suppress

from pydantic import BaseModel

from adapters.feishu.wire import Malformed, Message, decode, validate
from adapters.markdown.writer import Writer
from adapters.messages import Attachment, Text

_EVERYONE = "@all"
_PLACEHOLDER = re.compile(r"(@_user_\d+|@_all(?!\w))( ?)", re.ASCII)
_AT_TAG = re.compile(r'<at user_id="([^"<>]*+)">[^<>]*+</at>( ?)')
_ATTACHMENTS = {"img": "[image]", "media": "[video]"}
_WRITER = Writer()


class _Plain(BaseModel):
    text: Text


class _File(BaseModel):
    image_key: Text | None = None
    file_key: Text | None = None
    file_name: Text | None = None


class _Node(_File):
    tag: Text
    text: Text | None = None
    href: Text | None = None
    language: Text | None = None
    user_id: Text | None = None
    user_name: Text | None = None
    emoji_type: Text | None = None


class _Post(BaseModel):
    title: Text | None = None
    content: list[list[_Node]] | None = None
    content_v2: list[list[_Node]] | None = None
    files: list[_File] | None = None


def read_text(message: Message, bot_id: str) -> str | None:
    """None where there are no words to read: another type, a post of attachments alone, an unknown shape."""
    # What stands for each mention in the text, by placeholder and by id.
    labels = {"@_all": _EVERYONE, "all": _EVERYONE}
    for mention in message.mentions or ():
        if open_id := mention.open_id:
            labels[mention.key] = labels[open_id] = "" if open_id == bot_id else f"@feishu:{open_id}"
    try:
        if message.message_type == "text":
            return _label(_PLACEHOLDER, validate(_Plain, decode(message.content)).text, labels).strip()
        if message.message_type == "post":
            return _post_text(validate(_Post, _without_locale(decode(message.content))), labels)
    except Malformed:
        pass
    return None


def read_attachments(message: Message) -> tuple[Attachment, ...]:
    files: list[_File] = []
    with suppress(Malformed):
        if message.message_type in ("image", "file"):
            files = [validate(_File, decode(message.content))]
        elif message.message_type == "post":
            post = validate(_Post, _without_locale(decode(message.content)))
            paragraphs = post.content or post.content_v2 or []
            files = [
                *(node for nodes in paragraphs for node in nodes if node.tag == "img"),
                *(post.files or ()),
            ]
    return tuple(
        Attachment(
            name=file.file_name or "image",
            handle={"message": message.message_id, "key": key, "type": "file" if file.file_key else "image"},
        )
        for file in files
        if (key := file.file_key or file.image_key)
    )


def _label(pattern: re.Pattern[str], text: str, labels: dict[str, str]) -> str:
    return pattern.sub(lambda match: _spaced(labels[match[1]]) if match[1] in labels else match[0], text)


def _spaced(label: str) -> str:
    """The next word must not run into a principal."""
    return label and f"{label} "


def _without_locale(content: object) -> object:
    if isinstance(content, dict) and not content.keys() & _Post.model_fields.keys():
        return next(iter(content.values()), None)
    return content


def _post_text(post: _Post, labels: dict[str, str]) -> str | None:
    paragraphs = post.content_v2 if any(post.content_v2 or ()) else post.content
    lines = [post.title or "", *(_line(nodes, labels) for nodes in paragraphs or ())]
    text = "\n".join([*lines, *("[file]" for _ in post.files or ())]).strip()
    words = set(text.split())
    return None if words and words <= {*_ATTACHMENTS.values(), "[file]"} else text


def _line(nodes: list[_Node], labels: dict[str, str]) -> str:
    pieces: list[str] = []
    after_mention = False
    for node in nodes:
        piece = _node_text(node, labels)
        pieces.append(piece.removeprefix(" ") if after_mention else piece)
        after_mention = node.tag == "at"
    return "".join(pieces).strip("\n").rstrip(" ")


def _node_text(node: _Node, labels: dict[str, str]) -> str:
    text = node.text or ""
    match node.tag:
        case "at":
            return _spaced(labels.get(node.user_id or "", f"@{node.user_name or ''}"))
        case "a" if node.href:
            return node.href if text in ("", node.href) else f"[{text}]({node.href})"
        case "code_block":
            return f"\n{_WRITER.code(text, (node.language or '').lower())}\n"
        case "md":
            return _label(_PLACEHOLDER, _label(_AT_TAG, text, labels), labels)
        case "emotion":
            return f":{node.emoji_type}:"
        case "hr":
            return f"\n{_WRITER.rule()}\n"
        case "img" | "media":
            return f"{_ATTACHMENTS[node.tag]} "
        case _:
            return text
