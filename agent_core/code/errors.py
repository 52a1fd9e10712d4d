class CodeError(Exception):
    """Code could not be served. The text is one line, holds no credential, and is fit to show to anyone."""
