"""Commands: how one is read and judged, and the sandbox and the workspace in which it runs."""
