"""Patterns for line breaks in tool output, which may be escaped and followed by a line prefix (margin).

All are valid with and without `re.VERBOSE`.
"""

from ai_history.redaction.rule import compile_regex

NEWLINE = r"(?:\r?\n|\\{1,4}(?:r\\{1,4})?n)"
BLANK = r"(?:[ \t]|\\{1,4}t)"
QUOTE = r"""(?:\\{0,7}["'`])"""

_PATH = r"""[^\s"']{0,160}?"""
_GREP_LINE_NUMBER = r"[:-]\d{1,7}[:-]"
# Example: "deploy/app.yaml:12:". File names come first because they may start with a digit.
_LOCATION = rf"""(?x:
    {_PATH}\.\w{{1,12}}{_GREP_LINE_NUMBER}                                  # file and line number
    | [ ]{{0,8}}L?\d{{1,7}}(?:[ ]{{0,3}}[\t→|│]|\\{{1,4}}(?:t|u2192)|(?=[ ]))  # padded line number
    | L?\d{{1,7}}(?:\#\w\w)?[:|-]                                           # line number
    | (?:[A-Za-z_]{{1,40}}|[\w.~-]{{0,80}}+/{_PATH}){_GREP_LINE_NUMBER}     # file without an extension
    | {_PATH}\.\w{{1,12}}[:-](?![\w.-]{{0,80}}+[:/])                        # file without a line number
)"""
_NEXT_JSON_STRING = r"""(?:\\?",[\s\d→]{0,40}+\\?")"""  # a notebook stores one JSON string per line

# A diff marker precedes or follows the location.
MARGIN = rf"(?:[+-]\d{{1,7}}(?=[ ])|(?>{_LOCATION}?)(?>(?:[ ]?[+-]|[<>](?=[ ]))?))"
LINE_BREAK = rf"{NEWLINE}(?>{_NEXT_JSON_STRING}?){MARGIN}"
SPACING = rf"(?>(?:{LINE_BREAK}|{BLANK}){{0,80}})"

_DIFF_LINE_START = rf"{NEWLINE}(?:[ ]{{0,8}}\d{{1,7}}[ \t→])?"
# The lines between a name and its new value in a diff. Example: "\n-  old" in "password:\n-  old\n+  new"
REMOVED_LINES = rf"""(?x:
    (?:
        {_DIFF_LINE_START}(?:-|\\+[ ]No[ ])    # a removed line, or "\ No newline at end of file"
        (?>(?:(?!{NEWLINE}).){{0,200}})
    ){{1,4}}
    (?={_DIFF_LINE_START}\+)
)"""


def strip_removed_lines(text: str) -> str:
    return compile_regex(REMOVED_LINES).sub("", text) if "+" in text else text
