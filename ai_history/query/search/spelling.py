"""Find the indexed word that is closest to a misspelled one."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

MIN_WORD_LENGTH = 4
MAX_WORD_LENGTH = 40
MIN_SIMILARITY = 0.75


def find_near_spelling(word: bytes, vocabularies: Iterable[bytes]) -> str | None:
    """Return the token of `vocabularies` that is most similar to `word`. It may be a secret: do not display it."""
    if not MIN_WORD_LENGTH <= len(word) <= MAX_WORD_LENGTH or word.isdigit():
        return None
    # One edit or transposition leaves the prefix or the suffix intact.
    affix_length = (len(word) - 1) // 2
    remainder = rb"[^ ]{%d,%d}(?= )" % (len(word) - affix_length - 1, len(word) - affix_length + 1)
    prefix_pattern = re.compile(b" " + re.escape(word[:affix_length]) + remainder)
    suffix_pattern = re.compile(re.escape(word[-affix_length:]) + b" ")
    counts: Counter[bytes] = Counter()
    for vocabulary in vocabularies:
        counts.update(
            {token[1:] for token in prefix_pattern.findall(vocabulary)}.union(
                vocabulary[vocabulary.rfind(b" ", 0, match.start()) + 1 : match.end() - 1]
                for match in suffix_pattern.finditer(vocabulary)
            )
        )
    candidates = [token.decode(errors="replace") for token in counts if abs(len(token) - len(word)) <= 1]
    close_words = get_close_matches(word.decode(), candidates, cutoff=MIN_SIMILARITY)
    return max(close_words, key=lambda candidate: counts[candidate.encode()], default=None)
