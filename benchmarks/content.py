"""Seeded text for generated chats: real code from Python's own library, and prose in several scripts."""

import math
import random
import re
import sysconfig
import uuid
from functools import cache
from pathlib import Path

PHRASES = (
    *("Le café était fermé.", "退款金额少了一分钱。", "Größe prüfen", "Ошибка округления.", "テストが失敗します。"),
    *("✅", "→", "—", "🧾"),
)


@cache
def read_library_code() -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "\n".join(path.read_text("utf-8", "replace") for path in files)


@cache
def read_library_sentences() -> list[str]:
    docstrings = " ".join(" ".join(re.findall(r'(?s)"""(.*?)"""', read_library_code())).split())
    return [sentence for sentence in re.findall(r"[A-Z][a-z][^.]{20,200}\.", docstrings) if ">>>" not in sentence]


class ContentGenerator:
    def __init__(self, seed: object) -> None:
        self.random = random.Random(str(seed))

    def generate_size(self, mean: float, sigma: float = 1.0) -> int:
        """Return a positive integer from a log-normal distribution."""
        return max(1, int(self.random.lognormvariate(math.log(mean) - sigma**2 / 2, sigma)))

    def generate_id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def generate_code(self, size: int) -> str:
        source = read_library_code()
        start = source.find("\n", self.random.randrange(len(source) - min(size, len(source) // 2) - 200)) + 1
        text = (source[start : start + size] * (size // (len(source) // 2) + 1))[:size]
        return f"{text}\n# {self.random.choice(PHRASES)}" if self.random.random() < 0.2 else text

    def generate_prose(self, size: int) -> str:
        parts, length = [], 0
        while length < size:
            sample = self.random.random()
            sentence = self.random.choice(PHRASES if sample < 0.08 else read_library_sentences())
            first_word, _, remaining_text = sentence.partition(" ")
            if 0.08 <= sample < 0.3:
                sentence = (
                    f"`{first_word}` {remaining_text}" if sample < 0.2 else f"\n- **{first_word}** {remaining_text}"
                )
            parts.append(sentence + ("\n\n" if sample > 0.8 else " "))
            length += len(sentence)
        return "".join(parts).strip()

    def generate_answer(self, size: int) -> str:
        if size < 400 or self.random.random() < 0.6:
            return self.generate_prose(size)
        heading, prose = self.generate_prose(1)[:40], self.generate_prose(size // 2)
        return f"## {heading}\n\n{prose}\n\n```python\n{self.generate_code(size // 2)}\n```"
