"""Private keys. A key body is a sequence of long base64 runs separated by short gaps.

The gaps hold what a tool added: line numbers, diff markers, quotes, escaped newlines or a truncation notice.

"""

import re
from collections.abc import Iterator

from ai_history.redaction.margins import LINE_BREAK
from ai_history.redaction.rule import ALPHANUMERIC, Rule, Span, compile_regex, find_run_start, get_preceding_text
from ai_history.redaction.values import has_digit, looks_generated

_KIND = "private-key"
_MAX_GAP = 240
_BASE64_RUN = r"(?>(?:[A-Za-z0-9+/=]|\\/|(?<=/)\\){40,})"  # JSON may escape slashes, and a body may be read backwards
_BOUNDARY_START = r"-*+ ?(BEGIN|END) [A-Z0-9 ]{0,20}\Z"
_BOUNDARY_END = r"PRIVATE KEY(?: BLOCK)? ?-{0,5}"
_NEXT_LINE = rf"(?>(?:{LINE_BREAK}|[\s\"'+>|#,-]){{1,40}})"
_MAX_HEADERLESS_LENGTH = 16_384
_BASE64_TRANSLATION = bytes(b" a"[chr(byte) in "+/=\\" or bytes([byte]).isalnum()] for byte in range(256))


def may_span(text: str, position: int) -> bool:
    """Return whether a key body may contain `position`."""
    return b"a" * 40 in text[max(0, position - _MAX_GAP - 80) : position].encode("ascii", "replace").translate(
        _BASE64_TRANSLATION
    )


def _is_random(run: str) -> bool:
    """Test leniently: a line of a key occasionally resembles words, and that must not end the body."""
    return looks_generated(run) or (has_digit(run) and run not in (run.lower(), run.upper()))


def _find_last_run_end(text: str, position: int) -> int:
    """Return the end of the sequence of base64 runs near `position`, or `position` if there is none."""
    run_pattern = compile_regex(_BASE64_RUN)
    while run_match := run_pattern.search(text, position, position + _MAX_GAP + 40):
        if not _is_random(run_match[0]) or text.find("-----", position, run_match.start()) >= 0:
            break
        position = (run_pattern.match(text, run_match.start()) or run_match).end()
    return position


def _find_body_end(text: str, start: int) -> int:
    end = _find_last_run_end(text, start)
    if end > start and (
        end_boundary := compile_regex("-----END [A-Z0-9 ]{0,20}" + _BOUNDARY_END).search(text, end, end + _MAX_GAP)
    ):
        return end_boundary.end()
    # A truncated key ends with a partial line.
    partial_line = compile_regex(_NEXT_LINE + r"([A-Za-z0-9+/=]{4,39})").match(text, end)
    return (
        partial_line.end()
        if partial_line and (_is_random(partial_line[1]) or partial_line[1].startswith("MII"))
        else end
    )


def _find_pem_key(match: re.Match[str]) -> Iterator[Span]:
    text = match.string
    boundary = compile_regex(_BOUNDARY_START).search(text, max(0, match.start() - 32), match.start())
    if not boundary:
        return
    start = max(boundary.start(), boundary.start(1) - 5)
    if boundary[1] == "BEGIN":
        if (end := _find_body_end(text, match.end())) > match.end():
            yield start, end, _KIND
    elif may_span(text, start):
        reversed_text = get_preceding_text(text, start, _MAX_HEADERLESS_LENGTH)[::-1]
        if length := _find_last_run_end(reversed_text, 0):
            yield start - length, match.end(), _KIND


def _find_headerless_key(match: re.Match[str]) -> Iterator[Span]:
    text = match.string
    yield find_run_start(text, match.start(), ALPHANUMERIC, 12), _find_body_end(text, match.end()), _KIND


def _find_putty_key(match: re.Match[str]) -> Iterator[Span]:
    if (end := _find_body_end(match.string, match.end())) > match.end():
        yield match.end(), end, _KIND


# Base64 prefixes of key formats: PKCS#8 (RSA, EC, Ed25519), PKCS#1, SEC1 and OpenSSH.
_BASE64_PREFIXES = (
    *("BADANBgkqhkiG9w0BAQEFAAS", "AgEAMBMGByqGSM49", "CAQAwBQYDK2Vw"),
    *("IBAAKCAQEA", "IBAAKCAgEA", "IBAAKBgQ", "MHcCAQEEI", "b3BlbnNzaC1rZXktdjE"),
)
# Base64-encoded PEM files, as in Kubernetes secrets: "-----BEGIN " and then RSA, PRIVATE, EC or OPENSSH.
_ENCODED_BOUNDARY = "LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)"

RULES = (
    Rule(["PRIVATE KEY"], _BOUNDARY_END, _find_pem_key, cost=50),
    Rule(_BASE64_PREFIXES, _BASE64_RUN, _find_headerless_key),
    Rule(["LS0tLS1CRUdJTiB"], _ENCODED_BOUNDARY + _BASE64_RUN, _find_headerless_key),
    Rule(["Private-Lines: "], r"Private-Lines: \d{1,3}\s?", _find_putty_key),
)
