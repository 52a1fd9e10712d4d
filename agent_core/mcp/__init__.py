"""The Model Context Protocol, both ways. Its SDK is slow to import, so each module is imported where used."""
