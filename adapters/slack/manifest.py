"""The app, as Slack creates one from a manifest."""

from typing import Any

SCOPES = (
    "app_mentions:read",
    "chat:write",
    "commands",
    "im:write",
    "im:history",
    "channels:history",
    "groups:history",
    "mpim:history",
    "files:read",
)
_COMMANDS = (
    ("/ask", "Ask about the code", "QUESTION"),
    ("/menshen", "Run one of the bot's commands", "help"),
)


def manifest(name: str, address: str | None) -> dict[str, Any]:
    """For HTTP at the gateway's public `address`, or else for Socket Mode."""

    def at(field: str) -> dict[str, str]:
        return {field: f"{address.rstrip('/')}/slack/events"} if address else {}

    commands = [
        {"command": command, "description": purpose, "usage_hint": hint, "should_escape": True, **at("url")}
        for command, purpose, hint in _COMMANDS
    ]
    return {
        "display_information": {"name": name, "description": "Answers questions about the team's code"},
        "features": {
            "bot_user": {"display_name": name},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "slash_commands": commands,
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": ["app_mention", "message.im"], **at("request_url")},
            "interactivity": {"is_enabled": True, **at("request_url")},
            "socket_mode_enabled": not address,
            "token_rotation_enabled": False,
        },
    }
