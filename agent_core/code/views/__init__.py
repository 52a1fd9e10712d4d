"""A snapshot as compact text for a model. A long view is cut, and says how to get the rest."""
