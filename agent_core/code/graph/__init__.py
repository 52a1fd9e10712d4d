"""What defines, inherits, imports and calls what, within one repository at one commit."""
