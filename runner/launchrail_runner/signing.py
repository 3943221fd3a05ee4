"""A key that cannot sign would fail every snapshot, so it is tried when the runner starts."""

import subprocess

from launchrail_protocol.validation import InputError
from launchrail_runner.settings import SigningSettings


def check_key(signing: SigningSettings) -> None:
    command = ["ssh-keygen", "-y", "-P", "", "-f", str(signing.key_file)]
    try:
        tried = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        raise InputError("runner.signing needs ssh-keygen on PATH. Install the OpenSSH client.") from None
    if tried.returncode:
        said = tried.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            "runner.signing.key_file must name a private SSH key without a passphrase, "
            f"which only the runner's user can read. {said}"
        )
