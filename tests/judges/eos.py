"""Judges EOS config text with Arista's pyavd.

Usage: eos.py FILE...

Each line becomes a part of pyavd's structured config. pyavd validates that against its schema and prints it, and
every line must come back with the same spelling under the same parents. The order of lines is not compared.

pyavd takes some values as free text, such as port names in an ACL, a list of VLANs and a shaper's rate. For those,
only the patterns in this file apply. pyavd prints nothing while its schema objects, so mend those faults first.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyavd

# A place in the structured config, as keys and list indexes.
Place = tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    """Translates the lines that match `pattern`.

    Each named group is stored under its name, below the dotted path `at`, and so is each of the `constants`.
    A path that ends in `[]` is a list, and the line starts a new item of it.
    """

    pattern: str
    at: str = ""
    constants: dict[str, Any] = field(default_factory=dict)
    children: tuple["Rule", ...] = ()


PORTS = r"(?:bgp|bfd|bfd-echo|\d+)(?: (?:bgp|bfd|bfd-echo|\d+))*"
VLAN = r"(?:[1-9]\d{0,2}|[1-3]\d{3}|40[0-8]\d|409[0-4])"
VLANS = rf"{VLAN}(?:-{VLAN})?(?:,{VLAN}(?:-{VLAN})?)*"

ACL_ENTRY = Rule(
    r"(?P<sequence>\d+) (?P<action>\S+)"
    rf"(?: vlan (?P<vlan_number>{VLAN}) (?P<vlan_mask>0x[0-9a-fA-F]{{3}}))?"
    r" (?P<protocol>ip|ipv6|tcp|udp|icmp|icmpv6)"
    r" (?:host )?(?P<source>any|[0-9a-f.:/]+)"
    rf"(?: (?P<source_ports_match>\w+) (?P<source_ports>{PORTS}))?"
    r" (?:host )?(?P<destination>any|[0-9a-f.:/]+)"
    rf"(?: (?P<destination_ports_match>\w+) (?P<destination_ports>{PORTS}))?"
    r"(?: (?P<icmp_type>neighbor-solicitation|neighbor-advertisement))?",
    "entries[]",
)

POLICE = Rule(
    r"police rate (?P<rate>\d+) (?P<rate_unit>\S+) burst-size (?P<rate_burst_size>\d+) (?P<rate_burst_size_unit>\S+)",
    "police",
)

TRAFFIC_CLASS = Rule(r"set traffic-class (?P<traffic_class>[0-7])", "set")

ON_ANY_INTERFACE = (
    Rule(r"description (?P<description>.+)"),
    Rule(r"shutdown", constants={"shutdown": True}),
    Rule(r"mtu (?P<mtu>\d+)"),
    Rule(r"switchport access vlan (?P<access_vlan>\d+)", "switchport"),
    Rule(r"switchport mode (?P<mode>\S+)", "switchport"),
    Rule(rf"switchport trunk allowed vlan (?P<allowed_vlan>none|{VLANS})", "switchport.trunk"),
    Rule(r"shape rate (?P<rate>\d+ kbps)", "shape"),
    Rule(r"service-policy type qos input (?P<input>\S+)", "service_policy.qos"),
    Rule(r"spanning-tree portfast", constants={"spanning_tree_portfast": "edge"}),
    Rule(r"spanning-tree bpdufilter enable", constants={"spanning_tree_bpdufilter": "enabled"}),
)

ON_ETHERNET = (
    *ON_ANY_INTERFACE,
    Rule(r"channel-group (?P<id>\d+) mode (?P<mode>\S+)", "channel_group"),
    Rule(r"lacp timer (?P<mode>\S+)", "lacp_timer"),
    Rule(r"no lldp transmit", "lldp", {"transmit": False}),
    Rule(r"no lldp receive", "lldp", {"receive": False}),
)

RULES = (
    Rule(
        rf"vlan (?P<id>{VLAN})",
        "vlans[]",
        children=(Rule(r"name (?P<name>\S+)"), Rule(r"state (?P<state>\S+)")),
    ),
    Rule(r"ip access-list (?P<name>\S+)", "ip_access_lists[]", children=(ACL_ENTRY,)),
    Rule(r"ipv6 access-list (?P<name>\S+)", "ipv6_access_lists[]", children=(ACL_ENTRY,)),
    Rule(
        r"mac access-list (?P<name>\S+)",
        "mac_access_lists[]",
        children=(
            Rule(rf"(?P<sequence>\d+) (?P<action>permit (?:vlan {VLAN} 0x[fF]{{3}} )?any any arp)", "entries[]"),
        ),
    ),
    Rule(
        r"class-map type qos match-any (?P<name>\S+)",
        "class_maps.qos[]",
        children=(
            Rule(rf"match vlan (?P<vlan>{VLANS})"),
            Rule(r"match ip access-group (?P<access_group>\S+)", "ip"),
            Rule(r"match ipv6 access-group (?P<access_group>\S+)", "ipv6"),
        ),
    ),
    Rule(
        r"policy-map type quality-of-service (?P<name>\S+)",
        "policy_maps.qos[]",
        children=(Rule(r"class (?P<name>\S+)", "classes[]", children=(TRAFFIC_CLASS, POLICE)),),
    ),
    Rule(r"interface (?P<name>Ethernet\d+(?:/\d+)*)", "ethernet_interfaces[]", children=ON_ETHERNET),
    Rule(r"interface (?P<name>Port-Channel\d+)", "port_channel_interfaces[]", children=ON_ANY_INTERFACE),
)

# The lines for which pyavd has no key, each with the start of its parent line. They are reported and do not fail.
UNJUDGED = (("class-map type qos ", r"   match mac access-group \S+"),)


@dataclass
class Line:
    number: int
    text: str
    children: list["Line"] = field(default_factory=list)


@dataclass
class Verdict:
    faults: list[tuple[Line, str]] = field(default_factory=list)
    unjudged: list[Line] = field(default_factory=list)


def main() -> int:
    parser = argparse.ArgumentParser(description="Judges EOS config text with Arista's pyavd.")
    parser.add_argument("files", nargs="+", type=Path)
    failed = False
    for file in parser.parse_args().files:
        try:
            verdict = judge(file.read_text())
        except (OSError, UnicodeDecodeError) as error:
            parser.error(f"cannot read {file}: {error}")
        for line in verdict.unjudged:
            print(f"{file}:{line.number}: unjudged, since pyavd has no key for it: {line.text.strip()}")
        for line, reason in sorted(verdict.faults, key=lambda fault: fault[0].number):
            print(f"{file}:{line.number}: {reason}: {line.text.strip()}")
        print(f"{file}: faults: {len(verdict.faults)}, unjudged: {len(verdict.unjudged)}")
        failed = failed or bool(verdict.faults)
    return int(failed)


def judge(text: str) -> Verdict:
    ours = parse(text)
    translation = Translation()
    verdict = translation.verdict
    if not ours.children:
        verdict.faults.append((ours, "the file has no config"))
        return verdict
    translation.add_children(ours, RULES, translation.config, ())

    result = pyavd.validate_structured_config(translation.config)
    for finding in (*result.validation_result.violations, *result.validation_result.deprecations):
        line = translation.source(tuple(map(str, finding.path)))
        verdict.faults.append((line or ours, f"pyavd's schema objects ({finding.message})"))
    if result.validated_data is None:
        if not verdict.faults:
            verdict.faults.append((ours, "pyavd's schema refuses the config"))
        return verdict

    theirs = parse(pyavd.get_device_config(result.validated_data))
    verdict.faults.extend(differences(ours, theirs))
    return verdict


def parse(text: str) -> Line:
    """Nests the lines by their indentation under a root, and leaves out blank lines and `!` separators."""
    root = Line(0, "")
    parents = [(-1, root)]
    for number, content in enumerate(text.splitlines(), start=1):
        if content.strip() in ("", "!"):
            continue
        indent = len(content) - len(content.lstrip())
        while parents[-1][0] >= indent:
            parents.pop()
        line = Line(number, content)
        parents[-1][1].children.append(line)
        parents.append((indent, line))
    return root


class Translation:
    """The structured config, and the line from which each of its parts came."""

    def __init__(self) -> None:
        self.config: dict[str, Any] = {}
        self.sources: dict[Place, Line] = {}
        self.verdict = Verdict()

    def add_children(self, parent: Line, rules: tuple[Rule, ...], target: dict[str, Any], place: Place) -> None:
        """Translates the lines under `parent`. A line that has no translation moves from the tree to the verdict."""
        for line in list(parent.children):
            if self.add(line, rules, target, place):
                continue
            parent.children.remove(line)
            listed = any(parent.text.startswith(start) and re.fullmatch(rest, line.text) for start, rest in UNJUDGED)
            if listed and not line.children:
                self.verdict.unjudged.append(line)
            else:
                self.verdict.faults.append((line, "the judge cannot place this line"))

    def add(self, line: Line, rules: tuple[Rule, ...], target: dict[str, Any], place: Place) -> bool:
        for rule in rules:
            match = re.fullmatch(rule.pattern, line.text.strip())
            if match is None:
                continue
            target, place = descend(target, place, rule.at)
            self.sources.setdefault(place, line)
            values = {key: typed(key, value) for key, value in match.groupdict().items() if value is not None}
            for key, value in (values | rule.constants).items():
                target[key] = value
                self.sources[(*place, key)] = line
            self.add_children(line, rule.children, target, place)
            return True
        return False

    def source(self, place: Place) -> Line | None:
        """Finds the line that set `place`, or else the nearest place above it."""
        while place and place not in self.sources:
            place = place[:-1]
        return self.sources.get(place)


def descend(target: dict[str, Any], place: Place, path: str) -> tuple[dict[str, Any], Place]:
    for step in filter(None, path.split(".")):
        key = step.removesuffix("[]")
        if key == step:
            target = target.setdefault(key, {})
            place = (*place, key)
        else:
            items = target.setdefault(key, [])
            place = (*place, key, str(len(items)))
            target = {}
            items.append(target)
    return target, place


def typed(key: str, value: str) -> str | list[str]:
    """Splits a list of ports. Numbers stay text, because pyavd converts them where its schema wants a number."""
    return value.split() if key.endswith("_ports") else value


def differences(ours: Line, theirs: Line) -> Iterator[tuple[Line, str]]:
    unmatched = list(theirs.children)
    for line in ours.children:
        twin = next((other for other in unmatched if other.text == line.text), None)
        if twin is None:
            yield line, "pyavd does not print this line back"
        else:
            unmatched.remove(twin)
            yield from differences(line, twin)
    # At the top level, pyavd adds defaults for the whole switch, such as `end`.
    if ours.text:
        for other in unmatched:
            yield ours, f"pyavd prints `{other.text}` under this line, and the file does not"


if __name__ == "__main__":
    sys.exit(main())
