"""Slack, by Socket Mode or HTTP."""

from adapters.slack.platform import Slack

__all__ = ["Slack"]
