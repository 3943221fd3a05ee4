"""Which hosts and addresses a sandbox may reach."""

import ipaddress
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

Address = IPv4Address | IPv6Address

MAX_HOST_LENGTH = 253
NAT64 = IPv6Network("64:ff9b::/96")


@dataclass(frozen=True)
class HostPolicy:
    allowed: Sequence[str] = ()
    any_public_host: bool = False
    private_addresses: Sequence[IPv4Network | IPv6Network] = ()
    registries: Collection[str] = ()  # the kinds of package that a job may add

    def lists(self, host: str, port: int) -> bool:
        return self.any_public_host or any(matches(pattern, host, port) for pattern in self.allowed)

    def admits_private(self, address: Address) -> bool:
        return any(unwrapped(address) in network for network in self.private_addresses)


def matches(pattern: str, host: str, port: int) -> bool:
    """A pattern is a host with `*` for any text, and perhaps a port. People paste whole URLs too."""
    pattern = re.sub(r"^\w+://", "", pattern.strip()).partition("/")[0]
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", pattern):
        if int(with_port[2]) != port:
            return False
        pattern = with_port[1]
    pattern = canonical(pattern.strip("[]"))
    return fnmatchcase(host, f"*{pattern}" if pattern.startswith(".") else pattern)


def canonical(host: str) -> str:
    host = host.lower().removesuffix(".")
    try:
        return host if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        return host


def is_host(text: str) -> bool:
    """Names end up in comments and allowlists, so nothing but a plain name or address passes."""
    if ":" in text:
        return "%" not in text and literal_address(text) is not None
    return len(text) <= MAX_HOST_LENGTH and bool(re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", text))


def literal_address(host: str) -> Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_public(address: Address) -> bool:
    address = unwrapped(address)
    if isinstance(address, IPv6Address) and address.is_site_local:
        return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def bypasses_proxy(no_proxy: str, host: str, port: int) -> bool:
    """NO_PROXY as curl and Go read it: domains with their subdomains, ports, networks, or `*`."""
    address = literal_address(host)
    for entry in no_proxy.replace(",", " ").split():
        if "/" in entry:
            try:
                if address and address in ipaddress.ip_network(entry, strict=False):
                    return True
            except ValueError:
                continue
        elif matches(entry.removeprefix("."), host, port) or matches(f"*.{entry.lstrip('*.')}", host, port):
            return True
    return False
