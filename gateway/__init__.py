"""The composition root. Its interface is the command line, the settings and the routes, not its modules."""
