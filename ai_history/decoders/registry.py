"""The table of agents. A decoder is imported only if one of its agent's store locations exists."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

if TYPE_CHECKING:
    from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder

    class Decoder(Protocol):
        VERSION: int

        def discover_sources(self, context: DiscoveryContext, /) -> Iterator[Source]: ...
        def decode_source(self, source: Source, options: DecodeOptions, /) -> Iterator[TranscriptBuilder]: ...


class AgentSpec(NamedTuple):
    name: str
    display_name: str
    locations: tuple[str, ...]
    """Patterns for `Host.resolve_location`. A `{project}/` prefix stands for every known project directory."""
    resume_command: str | None = None
    """The agent's command that resumes a session; `{}` stands for the session id."""
    aliases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    module: str | None = None
    """The name of the decoder module, if it differs from `name`."""
    session_ids_from: tuple[str, ...] = ()
    """The agents whose session ids this agent's discovery reads."""
    directories_from: tuple[str, ...] = ()
    """The agents whose working directories this agent's discovery reads, along with those that they read.

    `INDEPENDENT_AGENTS` stands for every agent whose discovery needs no other agent's directories.
    """

    @property
    def has_recorded_inputs(self) -> bool:
        """Whether discovery reads only through `find_files`, `read_cached` and `get_session_ids` of its context.

        Its result is then cached until one of their results changes.
        """
        return (self.module or self.name) in ("claude_code", "codex")

    @property
    def decoder(self) -> "Decoder":
        return cast("Decoder", import_module(f"ai_history.decoders.{self.module or self.name}"))


INDEPENDENT_AGENTS = "*"


def _get_extension_location(extension_id: str) -> str:
    return f"{{editors}}/globalStorage/{extension_id}"


def _create_codex_fork(name: str, display_name: str, locations: tuple[str, ...], program: str) -> AgentSpec:
    return AgentSpec(
        name, display_name, locations, f"{program} resume {{}}", module="codex", session_ids_from=("claude_code",)
    )


# The order affects listings only.
_AGENTS = (
    AgentSpec(
        "claude_code",
        "Claude Code",
        (
            *("$CLAUDE_CONFIG_DIR", "~/.claude", "{config}/Claude", "{config}/Claude-3p", "~/.config/claude"),
            *("{local}/Claude-3p", "{local}/Packages/Claude_*/LocalCache/Roaming/Claude"),
            *("~/Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig", "~/.cc-mirror/*/config"),
            "~/.cc-mirror/*/.claude",
        ),
        "claude --resume {}",
        ("claude", "claude_desktop"),
        session_ids_from=("opencode",),
    ),
    AgentSpec(
        "openclaude",
        "OpenClaude",
        ("$OPENCLAUDE_CONFIG_DIR", "~/.openclaude"),
        "openclaude --resume {}",
        module="claude_code",
    ),
    AgentSpec(
        "qoder",
        "Qoder",
        ("$QODER_CONFIG_DIR", "~/.qoder", "~/.qoder-cn", "~/.qoderwork", "{config}/Qoder/SharedClientCache/cli"),
        "qodercli --resume {}",
    ),
    AgentSpec("icodemate_cli", "ICodeMate CLI", ("~/.icodemate/cli",), module="claude_code"),
    AgentSpec("cherry_studio", "Cherry Studio", ("{config}/CherryStudio/Data/Agents/.claude",), module="claude_code"),
    AgentSpec("iflow", "iFlow CLI", ("~/.iflow",)),
    AgentSpec(
        "codebuddy",
        "CodeBuddy",
        (
            *("$CODEBUDDY_CONFIG_DIR", "~/.codebuddy", "$WORKBUDDY_CONFIG_DIR", "~/.workbuddy", "~/.workbuddy-ai"),
            *("{data}/CodeBuddyExtension", "{config}/CodeBuddyExtension"),
        ),
        "codebuddy --resume {}",
        ("workbuddy",),
    ),
    AgentSpec(
        "codex",
        "Codex",
        (
            *("$CODEX_HOME", "~/.codex", "~/.codex-*gui-cli*", "$CODEX_SQLITE_HOME", "~/snap/codex/current"),
            *(
                "~/Library/Developer/Xcode/CodingAssistant/codex",
                "{data}/orca/codex-runtime-home/*",
                "{data}/Orca/codex-runtime-home/*",
            ),
        ),
        "codex resume {}",
        ("codex_cli",),
        tags=("side",),
        session_ids_from=("claude_code",),
    ),
    _create_codex_fork(
        "open_interpreter", "Open Interpreter", ("$INTERPRETER_HOME", "~/.openinterpreter"), "interpreter"
    ),
    _create_codex_fork("trae_cli", "TRAE CLI", ("~/.trae/cli",), "traex"),
    _create_codex_fork("augure_code", "Augure Code", ("~/.augure",), "augure"),
    AgentSpec(
        "copilot_cli",
        "GitHub Copilot CLI",
        ("$COPILOT_HOME", "~/.copilot", "$XDG_STATE_HOME/.copilot"),
        "copilot --resume={}",
    ),
    AgentSpec(
        "copilot_chat", "GitHub Copilot Chat", ("{editors}",), aliases=("copilot",), session_ids_from=("copilot_cli",)
    ),
    AgentSpec(
        "opencode",
        "OpenCode",
        (
            *("$OPENCODE_DB", "$XDG_DATA_HOME/opencode", "~/.local/share/opencode"),
            "{config}/orca/managed-data-accounts/opencode/*/data/opencode",
        ),
        "opencode --session {}",
    ),
    AgentSpec(
        "kilo_cli",
        "Kilo CLI",
        ("$KILO_DB", "$XDG_DATA_HOME/kilo", "~/.local/share/kilo"),
        "kilo --session {}",
        module="opencode",
    ),
    AgentSpec(
        "mimocode",
        "MiMo Code",
        ("$MIMOCODE_DB", "$MIMOCODE_HOME/data", "$XDG_DATA_HOME/mimocode", "~/.local/share/mimocode"),
        "mimo --session {}",
        ("mimo", "mimo_code"),
        module="opencode",
        session_ids_from=("claude_code", "codex", "opencode"),
    ),
    AgentSpec("icodemate", "ICodeMate", ("$XDG_DATA_HOME/icodemate", "~/.local/share/icodemate"), module="opencode"),
    AgentSpec(
        "t3code",
        "T3 Code",
        ("$T3CODE_HOME", "~/.t3"),
        aliases=("t3", "t3_code"),
        session_ids_from=("codex", "claude_code", "opencode", "cursor_cli"),
    ),
    AgentSpec(
        "pi",
        "pi",
        (
            *("$PI_CODING_AGENT_DIR", "$PI_CODING_AGENT_SESSION_DIR", "~/.pi/agent"),
            *("$SENPI_CODING_AGENT_DIR", "$SENPI_CODING_AGENT_SESSION_DIR", "~/.senpi/agent"),
            *("$OMO_CODING_AGENT_DIR", "~/.omo/agent"),
        ),
        "pi --session {}",
        ("senpi",),
        session_ids_from=("omp",),
        directories_from=(INDEPENDENT_AGENTS,),
    ),
    AgentSpec(
        "prime_agent",
        "Prime Agent",
        ("$PRIME_AGENT_CODING_AGENT_DIR", "$PRIME_AGENT_SESSION_DIR", "~/.prime/agent"),
        "prime-agent --resume {}",
        module="pi",
    ),
    AgentSpec(
        "stepcode",
        "StepCode",
        ("$STEP_CODING_AGENT_DIR", "$STEP_CODING_AGENT_SESSION_DIR", "~/.stepcode/agent"),
        module="pi",
    ),
    AgentSpec("kimchi", "Kimchi", ("$KIMCHI_CODING_AGENT_DIR", "~/.config/kimchi/harness"), module="pi"),
    AgentSpec(
        "omp",
        "oh-my-pi",
        (
            *("$PI_CODING_AGENT_DIR", "$PI_CODING_AGENT_SESSION_DIR", "~/.omp/agent", "~/.omp/profiles/*/agent"),
            "~/$PI_CONFIG_DIR/agent",
            *("~/$PI_CONFIG_DIR/profiles/*/agent", "$XDG_DATA_HOME/omp", "$XDG_DATA_HOME/omp/profiles/*"),
        ),
        "omp --resume {}",
        ("oh_my_pi",),
    ),
    AgentSpec(
        "gajae_code",
        "gajae-code",
        ("$GJC_CODING_AGENT_DIR", "~/.gjc/agent", "~/$GJC_CONFIG_DIR/agent", "$XDG_DATA_HOME/gjc"),
        module="omp",
    ),
    AgentSpec(
        "openclaw",
        "OpenClaw",
        ("$OPENCLAW_STATE_DIR", "$OPENCLAW_HOME/.openclaw*", "~/.openclaw", "~/.openclaw-*", "~/.clawdbot"),
        aliases=("clawdbot",),
    ),
    AgentSpec("qclaw", "QClaw", ("~/.qclaw",), module="openclaw"),
    AgentSpec("kimi_openclaw", "Kimi OpenClaw", ("~/.kimi_openclaw",), module="openclaw"),
    AgentSpec("auggie", "Auggie", ("$AUGMENT_CACHE_DIR", "$AUGGIE_CODING_AGENT_DIR", "~/.augment")),
    AgentSpec("dsh", "DeepSeek Harness", ("$DSH_HOME", "~/.dsh")),
    AgentSpec("vibe", "Mistral Vibe", ("$VIBE_HOME", "~/.vibe"), "vibe --resume {}"),
    AgentSpec(
        "cline",
        "Cline",
        (
            *(_get_extension_location("saoudrizwan.claude-dev"), "$CLINE_DATA_DIR", "$CLINE_DIR/data", "~/.cline/data"),
            "$CLINE_SESSION_DATA_DIR",
        ),
        "cline --id {}",
    ),
    AgentSpec(
        "roo",
        "Roo Code",
        (_get_extension_location("rooveterinaryinc.roo-*"), "~/.vscode-mock/global-storage"),
        aliases=("roo_code", "roocode"),
        module="cline",
    ),
    AgentSpec(
        "kilo",
        "Kilo Code",
        (_get_extension_location("kilocode.kilo-code*"), "~/.kilocode/cli/global"),
        aliases=("kilo_code", "kilocode"),
        module="cline",
    ),
    AgentSpec("kodu", "Kodu", (_get_extension_location("kodu-ai.claude-dev-experimental"),)),
    AgentSpec("continue", "Continue", ("$CONTINUE_GLOBAL_DIR", "~/.continue"), module="continue_dev"),
    AgentSpec(
        "zed",
        "Zed",
        (
            *("{data}/zed", "{data}/Zed", "$FLATPAK_XDG_DATA_HOME/zed", "~/.var/app/dev.zed.Zed*/data/zed"),
            *("$XDG_STATE_HOME/zed", "~/.local/state/zed", "~/.config/zed"),
        ),
    ),
    AgentSpec(
        "goose",
        "goose",
        ("$GOOSE_PATH_ROOT/data", "{data}/goose", "{roaming}/Block/goose/data", "~/.config/goose"),
        "goose session --resume --session-id {}",
    ),
    AgentSpec(
        "hermes",
        "Hermes",
        ("$HERMES_HOME", "~/.hermes", "{local}/hermes"),
        "hermes --resume {}",
    ),
    AgentSpec("augure_desktop", "Augure Desktop", ("~/.augure-desktop",), module="hermes"),
    AgentSpec(
        "droid",
        "Factory Droid",
        ("$FACTORY_HOME_OVERRIDE/.factory", "~/.factory"),
        "droid --resume {}",
        ("factory",),
    ),
    AgentSpec("amp", "Amp", ("$XDG_DATA_HOME/amp", "~/.local/share/amp"), "amp threads continue {}"),
    AgentSpec(
        "kiro",
        "Kiro",
        ("$KIRO_HOME", "~/.kiro", "{data}/kiro-cli", "{data}/amazon-q", _get_extension_location("kiro.kiroagent")),
        aliases=("kiro_cli",),
        directories_from=("pi",),
    ),
    AgentSpec("codebuff", "Codebuff", ("~/.config/manicode*", "~/.config/codebuff"), aliases=("manicode", "freebuff")),
    AgentSpec("aside", "Aside", ("~/.aside",), aliases=("asidehq",)),
    AgentSpec(
        "antigravity",
        "Antigravity",
        ("~/.gemini/antigravity*", "~/snap/antigravity/*/.gemini/antigravity*"),
        "agy --conversation {}",
    ),
    AgentSpec("grok", "Grok Build", ("$GROK_HOME", "~/.grok"), "grok --resume {}", ("grok_build",)),
    AgentSpec("windsurf", "Windsurf", ("~/.codeium/windsurf", "~/.codeium", "~/.windsurf")),
    AgentSpec(
        "kimi",
        "Kimi",
        ("$KIMI_CODE_HOME", "~/.kimi-code", "$KIMI_SHARE_DIR", "~/.kimi"),
        "kimi --session {}",
        directories_from=("kiro",),
    ),
    AgentSpec(
        "kimi_work", "Kimi Work", ("{config}/kimi-desktop/daimon-share/daimon/runtime/kimi-code/home",), module="kimi"
    ),
    AgentSpec(
        "cursor",
        "Cursor",
        (
            *("{config}/Cursor/User", "{wsl}/AppData/Roaming/Cursor/User", "$CURSOR_DATA_DIR", "~/.cursor"),
            *("{config}/Cursor Nightly/User", "{wsl}/AppData/Roaming/Cursor Nightly/User"),
        ),
        directories_from=("kimi",),
    ),
    AgentSpec(
        "cursor_cli",
        "Cursor CLI",
        ("$CURSOR_CONFIG_DIR", "$XDG_CONFIG_HOME/cursor", "~/.config/cursor", "$CURSOR_DATA_DIR", "~/.cursor"),
        "agent --resume {}",
        ("cursor_agent",),
        directories_from=("cursor",),
    ),
    AgentSpec(
        "qwen",
        "Qwen Code",
        ("$QWEN_RUNTIME_DIR", "$QWEN_HOME", "~/.qwen"),
        "qwen --resume {}",
        ("qwen_code",),
        directories_from=("cursor_cli", "t3code"),
    ),
    AgentSpec(
        "gemini",
        "Gemini CLI",
        ("$GEMINI_CLI_HOME/.gemini", "~/.gemini", "~/.cache/.gemini"),
        "gemini --resume {}",
        ("gemini_cli",),
        directories_from=("qwen",),
    ),
    AgentSpec(
        "crush",
        "Crush",
        ("$CRUSH_GLOBAL_DATA", "{data}/crush", "{project}/.crush"),
        "crush --session {}",
        directories_from=("gemini",),
    ),
    AgentSpec(
        "aider",
        "Aider",
        (
            "$AIDER_CHAT_HISTORY_FILE",
            "{project}/.aider.chat.history.md",
            "~/.aider.conf.yml",
            "{project}/.aider.conf.yml",
        ),
        directories_from=("crush",),
    ),
    AgentSpec(
        "openhands",
        "OpenHands",
        ("$OPENHANDS_CONVERSATIONS_DIR", "$OPENHANDS_PERSISTENCE_DIR", "~/.openhands"),
        "openhands --resume {}",
    ),
    AgentSpec(
        "warp",
        "Warp",
        (
            *("$XDG_STATE_HOME/warp-terminal*", "~/.local/state/warp-terminal*", "{local}/warp/Warp*/data"),
            "~/Library/Group Containers/2BBY89MBSN.dev.warp/Library/Application Support/dev.warp.Warp-*",
            "~/Library/Application Support/dev.warp.Warp-*",
        ),
    ),
    AgentSpec("forge", "Forge", ("$FORGE_CONFIG", "~/.forge", "~/forge/.forge.db"), "forge --conversation-id {}"),
    AgentSpec(
        "gptme", "gptme", ("$GPTME_LOGS_HOME", "{data}/gptme/logs", "{local}/gptme/gptme/logs"), "gptme --name {}"
    ),
    AgentSpec(
        "codewhale",
        "CodeWhale",
        ("$CODEWHALE_HOME", "~/.codewhale", "~/.deepseek"),
        "codewhale --resume {}",
        ("deepseek_tui",),
    ),
    AgentSpec("fx", "fx", ("$FX_HOME", "~/.fx"), "fx --resume {}"),
    AgentSpec("devin", "Devin CLI", ("{data}/devin",), "devin --resume {}"),
    AgentSpec("junie", "Junie", ("$JUNIE_HOME", "~/.junie"), "junie --session-id {}"),
    AgentSpec("trae", "Trae IDE", ("{config}/Trae", "{config}/Trae CN", "{config}/TRAE SOLO CN")),
    AgentSpec("chatgpt", "ChatGPT", (), module="account_exports"),
    AgentSpec("claude_ai", "Claude.ai", (), module="account_exports"),
)
AGENTS = {agent.name: agent for agent in _AGENTS}

# What `--agent` accepts -> (agent, tag)
SELECTORS: dict[str, tuple[str, str | None]] = {
    **{name: (agent.name, None) for agent in _AGENTS for name in (agent.name, *agent.aliases)},
    **{f"{agent.name}_{tag}": (agent.name, tag) for agent in _AGENTS for tag in agent.tags},
}


@cache
def get_directory_providers(name: str) -> frozenset[str]:
    """Return the agents whose working directories are known to the discovery of agent `name`."""
    providers: set[str] = set()
    for provider in AGENTS[name].directories_from:
        if provider == INDEPENDENT_AGENTS:
            providers.update(filter(_is_independent, AGENTS))
        else:
            providers |= {provider, *get_directory_providers(provider)}
    return frozenset(providers)


@cache
def _is_independent(name: str) -> bool:
    return not AGENTS[name].directories_from and all(map(_is_independent, AGENTS[name].session_ids_from))


def get_agent_display_name(name: str) -> str:
    return AGENTS[name].display_name if name in AGENTS else name


def parse_agent_selector(name: str) -> tuple[str, str | None]:
    try:
        return SELECTORS[name.strip().lower().replace("-", "_")]
    except KeyError:
        raise ValueError(f"unknown agent {name!r}; choose from {', '.join(sorted(AGENTS))}") from None
