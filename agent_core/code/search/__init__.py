"""The one ranked search."""
