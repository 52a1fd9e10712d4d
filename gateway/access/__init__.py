"""Who may use the bot: the allowlist, the one gate in front of it, and the audit log."""
