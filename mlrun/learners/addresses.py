"""The network interface on which ranks meet for DDP.

Left alone, gloo names the address of the host's name, and Debian gives that name to 127.0.1.1.
"""

from __future__ import annotations

import os
import socket
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Interface

import psutil

from hpcsim.errors import DeviceError
from hpcsim.parallel import World


@dataclass(frozen=True)
class Host:
    name: str
    interfaces: Mapping[str, IPv4Interface]  # those that are up
    named: str | None = None  # the address that its name has there
    wanted: str | None = None  # the interface that the user chose

    @classmethod
    def here(cls) -> Host:
        up = {name for name, state in psutil.net_if_stats().items() if state.isup}
        interfaces = {
            name: IPv4Interface(f"{entry.address}/{entry.netmask or 32}")
            for name, entries in psutil.net_if_addrs().items()
            for entry in reversed(entries)  # gloo takes an interface's first address
            if name in up and entry.family == socket.AF_INET
        }
        named = None
        with suppress(OSError):
            named = socket.gethostbyname(socket.gethostname())
        wanted = os.environ.get("GLOO_SOCKET_IFNAME", "").split(",")[0]
        return cls(socket.gethostname(), interfaces, named, wanted or None)


def agree(world: World) -> tuple[str, str]:
    """Collective. This rank's interface, and its address."""
    if world.nodes == 1:  # Nothing need listen beyond this machine.
        return "lo", "127.0.0.1"
    here = Host.here()
    nodes = {node.name: node for node in world.allgather(here)}
    interface = choose(list(nodes.values()))[here.name]
    return interface, str(here.interfaces[interface].ip)


def choose(nodes: Sequence[Host]) -> dict[str, str]:
    """An interface for each node, by the node's name.

    The user's choice comes first, then the address of the node's name, then a network that all nodes are on.
    An address that several nodes have, such as that of Docker's bridge, leads to none of the others.
    """
    owners = Counter(each.ip for node in nodes for each in node.interfaces.values())
    members = Counter(net for node in nodes for net in {each.network for each in node.interfaces.values()})
    chosen = {}
    for node in nodes:
        merits = {
            name: (str(each.ip) == node.named, members[each.network], each.network.network_address)
            for name, each in node.interfaces.items()
            if not each.is_loopback and owners[each.ip] == 1 and node.wanted in (None, name)
        }
        if not merits:
            raise DeviceError(
                f"{node.name} has no IPv4 address of its own on {node.wanted or 'any interface'}, so other "
                f"nodes cannot reach it for DDP. Set GLOO_SOCKET_IFNAME to the interface that joins the "
                f"nodes (it has {', '.join(node.interfaces)}), or learn on one node."
            )
        chosen[node.name] = max(merits, key=merits.__getitem__)
    return chosen
