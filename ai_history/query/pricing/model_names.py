"""Normalize the model and provider names that agents store."""

import re

PROVIDER_ALIASES = {"z-ai": "zai", "zai-coding-plan": "zai", "fireworks-ai": "fireworks", "togetherai": "together"}
# A label that the provider routes to a model -> (the date since which it does, that model). Earlier use is unpriced.
ROUTED_MODELS = {"codex-auto-review": ("2026-07-30", "gpt-5.6-luna")}
LOCAL_PROVIDER_PATTERN = r"ollama(?![-_ ]?cloud)|lm[-_ ]?studio|llama[-_.]?cpp"
# Applied cumulatively, so that the most exact spelling is tried first.
NAME_REWRITES = (
    (r"^custom:|\s*(\[.*\]|\(.*\))$", ""),  # claude-opus-4-6[1m], GPT-5 (high)
    (r"[\s_@]+", "-"),  # Claude Sonnet 4.5, claude-sonnet-4-5@20250929
    (r"([-:](thinking|reasoning|minimal|low|medium|high|xhigh|latest|1m))+$", ""),
    (r"^claude-(\d+(?:[.-]\d)?)-([a-z]+)", r"claude-\2-\1"),  # claude-4.5-sonnet
    (r"^(?=(opus|sonnet|haiku)-\d)", "claude-"),
    (r"^(gemini-[\d.]+-[a-z]+)$", r"\1-preview"),
    (r"(?<=\d)\.(?=\d)", "-"),
)


def list_spellings(model: str) -> list[str]:
    """Return the spellings of `model` without its `provider/` prefixes."""
    spellings = [model.lower().rpartition("/")[2].strip()]
    for pattern, replacement in NAME_REWRITES:
        spellings.append(re.sub(pattern, replacement, spellings[-1]))
    return list(dict.fromkeys(spellings))


def list_routes(model: str, provider: str | None) -> list[tuple[str, str]]:
    """Return (provider, model) for `provider` and for each prefix of a name such as openrouter/openai/gpt-5."""
    segments = [(provider or "").lower(), *model.lower().split("/")]
    routes = [(name, "/".join(segments[index:])) for index, name in enumerate(segments[:-1], 1) if name]
    if re.match(r"([a-z-]+\.)?[a-z]+\.[a-z]", segments[-1]):  # us.anthropic.claude-sonnet-4-5-20250929-v1:0
        routes.append(("aws", segments[-1]))
    return [(PROVIDER_ALIASES.get(name, name), model_name) for name, model_name in routes]


def is_local_model(model: str, provider: str | None) -> bool:
    """Return whether a runtime on the user's machine serves `model`, so that no list price applies."""
    return any(re.match(LOCAL_PROVIDER_PATTERN, name) for name, _ in list_routes(model, provider))
