"""A citation is true if its lines exist at the turn's commit, and a tool showed them in the conversation."""
