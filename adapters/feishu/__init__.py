"""Feishu and Lark. Importing this loads their SDK, which takes seconds: do it before the loop starts."""

from adapters.feishu.platform import Feishu

__all__ = ["Feishu"]
