"""Chat platforms' wire formats, to and from neutral messages. No policy and no stored state live here."""
