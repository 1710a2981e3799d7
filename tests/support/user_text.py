"""Text of the kind that logs, names and messages hold, rich in what Markdown and GitHub would act on."""

import re

from hypothesis import strategies

_PIECES = [
    *"`*_~|\\[]()<>&#!$:-+=.\n\r\t a1",
    *("```", "    ", "@writer", "#12", "GH-12", ":tada:", "123. ", "1) ", "- [ ] ", "---", "&amp;", "&#64;writer"),
    *("<b>", "</details>", "<!--", "<img src=x>", "[a](b)", "![a](b)", "[^1]", "> [!NOTE]", "\x1b[31m", "\u202e"),
    *("https://example.invalid", "www.example.invalid", "a@example.invalid", "::error::", "##[error]", "%0A"),
]
texts = strategies.lists(strategies.sampled_from(_PIECES) | strategies.text(max_size=2), max_size=12).map("".join)
ACTED_ON = re.compile(r"@\w|#\d|\bGH-\d|:[a-z_]+:|://")
