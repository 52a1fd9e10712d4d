"""Entries for tests to submit. Each topic has words of its own, so no two are near duplicates."""

SOURCE = "billing/invoice.py:1-2"


def lesson(topic="rounding", sources=(SOURCE,), **fields):
    body = " ".join(f"{topic}{word}" for word in ("alpha", "beta", "gamma", "delta", "kappa", "sigma") * 6)
    made = {"title": f"On {topic}", "kind": "rule", "summary": f"Mind the {topic}.", "body": body}
    return made | {"sources": list(sources)} | fields
