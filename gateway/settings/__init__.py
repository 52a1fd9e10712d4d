"""What an operator can set (`schema`), and where it is read from (`sources`)."""
