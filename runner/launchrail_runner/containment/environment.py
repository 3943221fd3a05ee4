"""A job's environment, built from an allowlist so that no secret of the runner's gets in by accident."""

import hashlib
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import tomli_w

from launchrail_protocol.home import write_private
from launchrail_runner.containment.settings import ContainmentSettings
from launchrail_runner.workspace.files import behind_link

WINDOWS = sys.platform == "win32"

# fmt: off
SYSTEM = {
    "PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME",
    "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "OS", "USERNAME", "COMPUTERNAME",
    "NUMBER_OF_PROCESSORS", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "ALLUSERSPROFILE", "PSMODULEPATH",
    "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "COMMONPROGRAMFILES", "COMMONPROGRAMFILES(X86)",
}
TOOL_VERSIONS = {"PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "GOTOOLCHAIN", "PYTHON_MANAGER_DEFAULT"}
MIRRORS = {
    "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "UV_INDEX", "UV_INDEX_URL",
    "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_PYTHON_INSTALL_MIRROR", "UV_NATIVE_TLS",
    "NPM_CONFIG_REGISTRY", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY",
    "GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "RUSTUP_DIST_SERVER", "CONDA_CHANNEL_ALIAS",
}
CA_FILES = {
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
    "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NPM_CONFIG_CAFILE",
}
CA_PATHS = CA_FILES | {"SSL_CERT_DIR"}
PROXIES = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
# fmt: on

# Where a toolchain is installed, and where under the operator's home it looks when it is not told.
# Variables that name a cache (CARGO_HOME, GOPATH, ...) are left out, so caches land in the job's home.
TOOLCHAIN_HOMES = {
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": "AppData/Local/Volta" if WINDOWS else ".volta",
    "RUSTUP_HOME": ".rustup",
    "SDKMAN_DIR": ".sdkman",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": "AppData/Local/mise" if WINDOWS else ".local/share/mise",
    "GOROOT": None,
    "JAVA_HOME": None,
    "DOTNET_ROOT": None,
    "ANDROID_HOME": None,
}
ASK_SECONDS = 30
LOOPBACK_NAMES = "localhost,127.0.0.1,::1"


def job_environment(
    settings: ContainmentSettings, files: Mapping[str, str], *, home: Path, temp: Path, port: int
) -> dict[str, str]:
    """Everything but the proxy variables. Also makes the home that it names, with those `files` in it."""
    env = _inherited(SYSTEM | TOOL_VERSIONS | CA_PATHS)
    env |= {name: without_credentials(value) for name, value in _inherited(MIRRORS).items()}
    env |= {name: str(path) for name, path in toolchain_homes().items()}
    # Java takes its home from the account, not from HOME. Maven's launcher splits options at spaces.
    env["GRADLE_USER_HOME"] = str(home / ".gradle")
    if " " not in str(home):
        env["MAVEN_OPTS"] = f"-Duser.home={home}"
    # In a fresh home npm looks for its own update every time, which checks would report as a blocked host.
    env["NPM_CONFIG_UPDATE_NOTIFIER"] = "false"
    if settings.ca_file:
        env = {name: value for name, value in env.items() if name.upper() not in CA_FILES}
        env |= dict.fromkeys(CA_FILES, str(settings.ca_file))
    env |= {name: os.environ[name] for name in settings.pass_env if name in os.environ}
    env.setdefault("PATH", os.defpath)
    env |= {**home_environment(home), "PORT": str(port)}
    for name, text in files.items():
        _add_to_home(home, name, text.encode())
    env |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temp))
    if WINDOWS:
        operators = os.path.expandvars(r"%APPDATA%\Python\PyManager.json")
        env["PYTHON_MANAGER_CONFIG"] = os.environ.get("PYTHON_MANAGER_CONFIG", operators)
    return env


def home_environment(home: Path) -> dict[str, str]:
    """The variables that name the home, which is made."""
    _prepare_home(home)
    env = {"HOME": str(home)}
    if WINDOWS:
        env["USERPROFILE"] = str(home)
        env["APPDATA"] = str(home / "AppData/Roaming")
        env["LOCALAPPDATA"] = str(home / "AppData/Local")
    return env


def _prepare_home(home: Path) -> None:
    """Version managers look in the home to learn where their versions are, and which one to take."""
    home.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        _add_to_home(home, ".tool-versions", Path(os.path.expanduser("~/.tool-versions")).read_bytes())
    with suppress(OSError, ValueError, LookupError, AttributeError):
        _add_to_home(home, ".config/mise/config.toml", _global_mise_versions().encode())
    if WINDOWS:
        for folder in ("AppData/Local", "AppData/Roaming/Python"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        manager = {"install_dir": os.path.expandvars(r"%LOCALAPPDATA%\Python"), "automatic_install": False}
        (home / "AppData/Roaming/Python/PyManager.json").write_text(json.dumps(manager))


def _global_mise_versions() -> str:
    """Nothing else of that file: its `[env]` and a tool's options can hold secrets."""
    configs = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    folder = os.environ.get("MISE_CONFIG_DIR") or f"{configs}/mise"
    file = Path(os.environ.get("MISE_GLOBAL_CONFIG_FILE") or f"{folder}/config.toml")
    tools = {}
    for tool, value in tomllib.loads(file.read_text("utf-8"))["tools"].items():
        listed = value if isinstance(value, list) else [value]
        tools[tool] = [it.get("version", "latest") if isinstance(it, dict) else it for it in listed]
    return without_credentials(tomli_w.dumps({"tools": tools}))


def _add_to_home(home: Path, name: str, content: bytes) -> None:
    """Follows no link that a job has left, and keeps what a job has written."""
    if not behind_link(home, name):
        with suppress(OSError):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            with open(home / name, "xb") as copy:
                copy.write(content)


def operator_proxy_environment() -> dict[str, str]:
    """For jobs that share the machine's network. Loopback stays direct: the model proxy is there."""
    env = _inherited(PROXIES)
    if not env:
        return {}
    direct = env.get("no_proxy") or env.get("NO_PROXY")
    if direct != "*":
        direct = f"{direct},{LOOPBACK_NAMES}" if direct else LOOPBACK_NAMES
    return layered(env, {"NO_PROXY": direct, "no_proxy": direct, "NODE_USE_ENV_PROXY": "1"})


def ca_files_in_environment() -> list[Path]:
    return sorted(
        {Path(it) for it in _inherited(CA_PATHS).values() if os.path.isfile(it) and os.access(it, os.R_OK)}
    )


def proxy_logins() -> list[str]:
    """Jobs without the sandbox get these, and package managers write them into files."""
    return re.findall(r"([^/\s]+:[^/\s]+)@", " ".join(_inherited(PROXIES).values()))


def layered(*layers: Mapping[str, str] | None) -> dict[str, str]:
    """Later layers win. On Windows, names differing only in case are one name."""
    fold = str.upper if WINDOWS else str
    return {fold(name): value for layer in layers for name, value in (layer or {}).items()}


def toolchain_homes() -> dict[str, Path]:
    found = {}
    for name, default in TOOLCHAIN_HOMES.items():
        if os.environ.get(name):
            found[name] = Path(os.environ[name])
        elif default and os.path.isdir(path := os.path.expanduser(f"~/{default}")):
            found[name] = Path(path)
    return found


def ask_tool(program: str, *arguments: str) -> str:
    """What one of the runner's own tools prints, if it works. No repository's settings are in its sight."""
    offline = {"UV_PYTHON_DOWNLOADS": "never", "MISE_OFFLINE": "1", "RUSTUP_AUTO_INSTALL": "0"}
    offline["COREPACK_ENABLE_NETWORK"] = "0"
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if found := shutil.which(program):
            return subprocess.check_output(
                [found, *arguments],
                cwd=os.path.abspath(os.sep),
                env=os.environ | offline,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=ASK_SECONDS,
                text=True,
            ).strip()
    return ""


def write_ca_bundle(ca_files: Iterable[Path], folder: Path) -> Path:
    """The public authorities and the company's: most tools take one file, in place of their own."""
    import certifi  # slow to import, and every worker loads this module

    public = Path(ssl.get_default_verify_paths().cafile or certifi.where())
    content = b"\n".join(dict.fromkeys(file.read_bytes() for file in (public, *ca_files)))
    bundle = folder / f"launchrail-ca-{hashlib.sha256(content).hexdigest()[:8]}.pem"
    if not bundle.exists() or bundle.read_bytes() != content:
        write_private(bundle, content)
        bundle.chmod(0o644)
    return bundle


def without_credentials(urls: str) -> str:
    return re.sub(r"(?i)(https?://)[^/\s]*@", r"\1", urls)


def _inherited(names: Iterable[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.upper() in names}
