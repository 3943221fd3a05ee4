"""What differs between the model APIs, and between the CLIs that Launchrail knows by name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelApi:
    url: str
    url_variable: str
    key_variables: tuple[str, ...]  # the usual one first
    paths: str  # a pattern for all that the proxy lets through


APIS = {
    "anthropic": ModelApi(
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        paths=r"/v1/(messages(/count_tokens)?|models)",
    ),
    "openai": ModelApi(
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        paths=r"/(responses(/compact)?|chat/completions|models)",
    ),
    "google": ModelApi(
        url="https://generativelanguage.googleapis.com",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        key_variables=("GEMINI_API_KEY",),
        paths=r"/v1(beta|alpha)?/models/[\w.-]+:(generateContent|streamGenerateContent|countTokens)",
    ),
}
SUBSCRIPTION_TOKEN_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"


@dataclass(frozen=True)
class KnownCli:
    vendor: str
    package: str
    instruction_files: tuple[str, ...]
    review_models: tuple[str, ...]
    folder: str  # under the home folder
    folder_variable: str | None  # moves that folder
    login_file: str
    login_command: str
    login_hosts: tuple[str, ...]
    cloud_switches: tuple[str, ...] = ()  # with one of these in `env`, the CLI signs its own requests
    default_model: str | None = None  # None leaves it to the CLI, which then reports its choice


CLIS = {
    "claude": KnownCli(
        vendor="anthropic",
        package="@anthropic-ai/claude-code",
        instruction_files=("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", "GEMINI.md"),
        review_models=("opus", "sonnet"),
        folder=".claude",
        folder_variable="CLAUDE_CONFIG_DIR",
        login_file=".credentials.json",
        login_command="claude auth login",
        login_hosts=("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"),
        cloud_switches=("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
    ),
    "codex": KnownCli(
        vendor="openai",
        package="@openai/codex",
        instruction_files=("AGENTS.md", "CLAUDE.md", "GEMINI.md"),
        review_models=("gpt-6.3-astra", "gpt-6.2-sol"),
        folder=".codex",
        folder_variable="CODEX_HOME",
        login_file="auth.json",
        login_command="codex login",
        login_hosts=("chatgpt.com", "auth.openai.com", "api.openai.com"),
    ),
    "gemini": KnownCli(
        vendor="google",
        package="@google/gemini-cli",
        instruction_files=("GEMINI.md", "AGENTS.md", "CLAUDE.md"),
        review_models=("pro", "flash"),
        folder=".gemini",
        folder_variable=None,
        login_file="oauth_creds.json",
        login_command="gemini",
        login_hosts=("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"),
        cloud_switches=("GOOGLE_GENAI_USE_VERTEXAI",),
        # Its own default, "auto", switches between models, so no reviewer would surely be a different one.
        default_model="pro",
    ),
}
OTHER_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
