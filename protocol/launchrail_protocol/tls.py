"""Which certificate authorities Launchrail's own connections trust."""

import ssl
from pathlib import Path


def client_context(ca_file: Path | str | None = None) -> ssl.SSLContext:
    """The public ones, the system's and the company's. Left to httpx, SSL_CERT_FILE would replace the rest."""
    import certifi  # slow to import, and most commands never leave this machine

    context = ssl.create_default_context()  # reads SSL_CERT_FILE too
    for file in filter(None, (certifi.where(), ca_file)):
        context.load_verify_locations(file)
    return context


def verify_for(url: str, ca_file: Path | str | None = None) -> ssl.SSLContext:
    """Certificates are slow to load, so plain HTTP gets a context that trusts nobody."""
    secure = url.lower().startswith("https:")
    return client_context(ca_file) if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
