"""The tools that show what earlier stages and items of the same run found."""

from agent_core.memory.text import keywords
from agent_core.prompts import paragraphs
from agent_core.slots import Authority
from agent_core.tools.base import ToolContext, tool

NOTHING = "No earlier stage or item has found anything."
MAX_EXCERPTS = 12
ROOM = 24_000


@tool(Authority.READ_ONLY, uses_files=False)
async def get_previous_analysis(context: ToolContext, name: str = "") -> str:
    """What earlier stages and items of this job concluded: all of them in brief, or one by name."""
    chosen = [each for each in context.earlier if each.name == name] or context.earlier
    share = ROOM // (len(chosen) or 1)
    texts = ((each.name, "\n".join([each.text, *each.findings])) for each in chosen)
    return (
        paragraphs(*(f"# {name}\n{text[:share]}{'…' * (len(text) > share)}" for name, text in texts))
        or NOTHING
    )


@tool(Authority.READ_ONLY, uses_files=False)
async def get_previous_evidence(context: ToolContext, query: str) -> str:
    """Search the lines that earlier stages and items of this job cited."""
    wanted = await keywords(query)
    excerpts = dict.fromkeys(excerpt for each in context.earlier for excerpt in each.evidence)
    scores = {excerpt: sum(map(excerpt.lower().__contains__, wanted)) for excerpt in excerpts}
    best = sorted(filter(scores.get, scores), key=scores.__getitem__, reverse=True)[:MAX_EXCERPTS]
    return "\n".join(best) or ("None of the cited lines match." if excerpts else NOTHING)


EARLIER_TOOLS = (get_previous_analysis, get_previous_evidence)
