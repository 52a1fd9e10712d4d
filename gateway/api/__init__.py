"""The HTTP side: health checks, the admin API, and the rules that every route shares."""
