"""The examples in the manual, for tests to run."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def examples(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE
    )


def example(page, language):
    [only] = examples(page, language)
    return only
