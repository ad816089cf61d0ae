"""How EOS, IOS XR and VRP change a config: a command enters a section, sets a line in it, or removes one.

This model is stricter than a device. A command must be in the grammar of the very section that is open, and what it
removes must be there. A config is a dict that maps each line to the dict of the lines under it.
"""

import re
from dataclasses import dataclass, field

IP = r"\d+\.\d+\.\d+\.\d+"
NET = rf"{IP}/\d+"
IP6 = r"[0-9a-f]*:[0-9a-f:]+"
NET6 = rf"{IP6}/\d+"
ROUTE_BFD = r"(?: bfd fast-detect minimum-interval \d+ multiplier \d+)?"


class Refused(Exception):
    pass


def load(text):
    root = {}
    open_sections = [(-1, root)]
    for line in text.splitlines():
        row, indent = line.strip().removesuffix(" {").removesuffix(";"), len(line) - len(line.lstrip())
        if row not in ("", "!", "#", "}"):
            while open_sections[-1][0] >= indent:
                open_sections.pop()
            open_sections.append((indent, open_sections[-1][1].setdefault(row, {})))
    return root


def walk(config, path=()):
    for row, under in config.items():
        yield (*path, row)
        yield from walk(under, (*path, row))


@dataclass
class Editor:
    """`GRAMMAR` maps a pattern to the grammar of its section, or to None for a line.

    A line replaces any other that matches the same pattern with the same first group.
    """

    config: dict
    entered: list = field(default_factory=list)

    NO, EXIT, INDENT, SEPARATOR, LAST = "no ", "exit", " ", "!", "end"
    # Pairs of patterns. A line that matches the first pattern needs a top-level line that matches
    # the second.
    NEEDS = ()
    PERMANENT = r"interface (?!Eth-Trunk|Port-Channel)[^.]+"

    def apply(self, command):
        section, grammar = self.entered[-1][1:] if self.entered else (self.config, self.GRAMMAR)
        if command == self.EXIT and self.entered:
            self.entered.pop()
        elif command.startswith(self.NO) and not any(re.fullmatch(pattern, command) for pattern in grammar):
            self.remove(section, command.removeprefix(self.NO))
        else:
            self.add(section, grammar, command)

    def add(self, section, grammar, row):
        for pattern, inside in grammar.items():
            if match := re.fullmatch(pattern, row):
                if re.fullmatch(self.PERMANENT, row) and row not in section:
                    raise Refused(f"no such port: {row}")
                for old in [old for old in section if match.groups() and old != row]:
                    if (other := re.fullmatch(pattern, old)) and other[1] == match[1]:
                        del section[old]
                section.setdefault(row, {})
                if inside is not None:
                    self.entered.append((row, section[row], inside))
                return
        raise Refused(f"unknown here: {row}")

    def remove(self, section, start):
        rows = [row for row in section if f"{row} ".startswith(f"{start} ")]
        if len(rows) != 1 or re.fullmatch(self.PERMANENT, rows[0]):
            raise Refused(f"cannot remove: {start}")
        del section[rows[0]]

    def check(self):
        for path in walk(self.config):
            for user, needed in self.NEEDS:
                match = re.search(user, path[-1])
                if match and not any(re.fullmatch(match.expand(needed), row) for row in self.config):
                    raise Refused(f"{path[-1]} refers to nothing")

    def show(self):
        return "".join(self.lines(row, under, 0) + f"{self.SEPARATOR}\n" for row, under in self.shown()) + self.LAST

    def shown(self):
        return self.config.items()

    def lines(self, row, under, depth):
        return f"{self.INDENT * depth}{row}\n" + "".join(self.lines(*child, depth + 1) for child in under.items())


class Eos(Editor):
    INDENT = "   "
    GRAMMAR = {
        r"vlan \d+": {r"(name) \S+": None, r"state suspend": None},
        r"(alias \S+) .+": None,
        r"ip(?:v6)? access-list [\w-]+": {r"\d+ permit (?:vlan \d+ 0xfff )?(?:tcp|udp|icmpv6) [a-z -]+": None},
        r"mac access-list [\w-]+": {r"\d+ permit (?:vlan \d+ 0xfff )?any any arp": None},
        r"class-map type qos match-any [\w-]+": {r"(match) (?:vlan \d+|(?:ip|ipv6|mac) access-group [\w-]+)": None},
        r"policy-map type quality-of-service [\w-]+": {
            r"class [\w-]+": {r"(police) rate \d+ mbps burst-size \d+ bytes": None, r"(set traffic-class) [0-7]": None}
        },
        r"interface (?:Ethernet|Port-Channel)[\d/]+": {
            r"(description) .+": None,
            r"(switchport mode) (?:trunk|dot1q-tunnel)": None,
            r"(switchport access vlan) \d+": None,
            r"(switchport trunk allowed vlan) (?:[\d,-]+|none)": None,
            r"(service-policy type qos input) [\w-]+": None,
            r"(shape rate) \d+ kbps": None,
            r"spanning-tree (?:portfast|bpdufilter enable)": None,
            r"channel-group \d+ mode active": None,
            r"lacp timer fast": None,
        },
    }
    NEEDS = (
        (r"^service-policy .* (\S+)$", r"policy-map type quality-of-service \1"),
        (r"^class (?!class-default)(\S+)", r"class-map type qos match-any \1"),
        (r"^match (ip|ipv6|mac) access-group (\S+)", r"\1 access-list \2"),
        (r"^channel-group (\d+)", r"interface Port-Channel\1"),
        (r"^switchport access vlan (\d+)", r"vlan \1"),
    )

    def apply(self, command):
        if match := re.fullmatch(r"no vlan ([\d,-]+)", command):
            for vlan in vlans(match[1].replace("-", " to ")):
                super().apply(f"no vlan {vlan}")
        else:
            super().apply(command)
        self.check()

    def add(self, section, grammar, row):
        if row.startswith("channel-group") and any(old.startswith("channel-group") for old in section):
            raise Refused("already in a port channel")
        if (entry := re.match(r"\d+ ", row)) and any(old.startswith(entry[0]) for old in section):
            raise Refused("duplicate sequence number")
        super().add(section, grammar, row)

    def shown(self):
        for row, under in self.config.items():
            is_policy = row.startswith("policy-map")
            yield row, {**under, "class class-default": under.get("class class-default", {})} if is_policy else under


class Vrp(Editor):
    NO, EXIT, SEPARATOR, LAST = "undo ", "quit", "#", "return"
    ALLOW = "port trunk allow-pass vlan "
    GRAMMAR = {
        r"vlan \d+": {r"(name) \S+": None},
        r"(configuration exclusive timeout) \d+": None,
        r"acl name \S+ basic": {r"(description) .+": None},
        r"qos traffic-policy only-one-effective": None,
        r"acl (?:ipv6 )?name \S+ advance": {
            r"(rule \d+) permit (?:icmpv6|(?:tcp|udp) (?:source|destination)-port [\w ]+)": None
        },
        r"traffic classifier [\w-]{1,31} type (?:or|and)": {
            r"if-match (?:any|vlan \d+|(?:ipv6 )?acl \S+|l2-protocol arp)": None,
        },
        r"traffic behavior [\w-]{1,31}": {r"(car) cir \d+ kbps": None, r"deny": None},
        r"traffic policy [\w-]{1,31}": {r"classifier (\S+) behavior \S+ precedence \d+": None},
        r"interface (?:\d+GE|Eth-Trunk)[\d/]+": {
            r"(description) .+": None,
            r"(port link-type) (?:trunk|dot1q-tunnel)": None,
            r"(port default vlan) \d+": None,
            r"traffic-policy \S+ (?:in|out)bound": None,
            r"stp disable|mode lacp-static|lacp timeout fast|eth-trunk \d+": None,
        },
    }
    NEEDS = (
        (r"^traffic-policy (\S+)", r"traffic policy \1"),
        (r"^classifier (\S+)", r"traffic classifier \1 type \\w+"),
        (r"^if-match acl (\S+)", r"acl name \1 advance"),
        (r"^if-match ipv6 acl (\S+)", r"acl ipv6 name \1 advance"),
        (r"^classifier \S+ behavior (\S+)", r"traffic behavior \1"),
        (r"^eth-trunk (\d+)", r"interface Eth-Trunk\1"),
        (r"^port default vlan (\d+)", r"vlan \1"),
    )

    def apply(self, command):
        """VRP checks each command as it comes, so their order matters."""
        if command.removeprefix(self.NO).startswith(self.ALLOW) and self.entered:
            self.allow(self.entered[-1][1], command)
        elif re.fullmatch(r"undo (classifier \S+|car|eth-trunk|port link-type|port default vlan) .+", command):
            raise Refused(f"too many parameters: {command}")
        else:
            super().apply(command)
        self.check()

    def check(self):
        super().check()
        for row, lines in self.config.items():
            has = lambda start, lines=lines: any(line.startswith(start) for line in lines)  # noqa: E731
            if (
                (has("eth-trunk") and (has("port ") or has("traffic-policy") or has("stp")))
                or sum(line.startswith("eth-trunk") for line in lines) > 1
                or (has("car") and has("deny"))
                or self.mixes_families(lines)
                or len({line.split()[-1] for line in lines if " precedence " in line})
                < sum(" precedence " in line for line in lines)
                or (has("lacp timeout") and not has("mode lacp"))
                or (has("port default vlan") and has("port link-type trunk"))
                or (has((self.ALLOW, self.NO + self.ALLOW)) and not has("port link-type trunk"))
            ):
                raise Refused(f"conflicting settings on {row}")

    def mixes_families(self, policy):
        """A policy cannot hold rules for both IPv4 and IPv6."""
        names = [line.split()[1] for line in policy if line.startswith("classifier ")]
        rules = [rule for name in names for rule in self.config.get(f"traffic classifier {name} type and", {})]
        return all(any(rule.startswith(start) for rule in rules) for start in ("if-match acl", "if-match ipv6"))

    def allow(self, port, command):
        """A trunk port allows VLAN 1 until told otherwise."""
        allowed = set() if port.pop(f"undo {self.ALLOW}1", None) is not None else {1}
        for row in [row for row in port if row.startswith(self.ALLOW)]:
            allowed |= vlans(row)
            del port[row]
        named = set(range(1, 4095)) if command.endswith(" all") else vlans(command)
        allowed = allowed - named if command.startswith(self.NO) else allowed | named
        if 1 not in allowed:
            port[f"undo {self.ALLOW}1"] = {}
        port.update({self.ALLOW + line: {} for line in runs(allowed - {1}, 40)})

    def shown(self):
        every = {int(row.split()[1]) for row in self.config if re.fullmatch(r"vlan \d+", row)}
        return [*((f"vlan batch {line}", {}) for line in runs(every, 10)), *self.config.items()]


def vlans(row):
    pairs = re.findall(r"(\d+)(?: to (\d+))?", row)
    return {vlan for first, last in pairs for vlan in range(int(first), int(last or first) + 1)}


def runs(numbers, per_line):
    """Writes the numbers as VRP lists VLANs, in ranges such as `5 to 9`. The manual gives each command's limit."""
    firsts, lasts = (sorted(n for n in numbers if n + step not in numbers) for step in (-1, 1))
    words = [f"{first} to {last}" if last > first else str(first) for first, last in zip(firsts, lasts, strict=True)]
    return [" ".join(words[at : at + per_line]) for at in range(0, len(words), per_line)]


class IosXr(Editor):
    FAMILY, FAMILY6 = "address-family ipv4 unicast", "address-family ipv6 unicast"
    PAD = b"dsfd;kfoA,.iyewrkldJKDHSUBsgvca69834ncxv9873254k;fg87"
    STATEMENT = (
        r"pass|drop|else|endif|if .+ then|(set community|delete community in) \([\w:, -]+\)"
        r"|prepend as-path \d+ \d+|set local-preference \d+|delete (community|extcommunity rt|large-community) all"
    )
    NEIGHBOR = {
        r"(remote-as|bfd multiplier|bfd minimum-interval) \d+": None,
        r"bfd fast-detect|shutdown|ttl-security": None,
        r"(local-as) \d+ no-prepend replace-as": None,
        r"(password) encrypted [0-9A-F]{4,162}": None,
        r"graceful-maintenance": {r"activate": None, r"(local-preference) \d+": None},
    }
    POLICIES = {
        r"route-policy \S+ (in|out)": None,
        r"(maximum-prefix) \d+ \d+ restart \d+": None,
        r"next-hop-self|send-community-gshut-ebgp": None,
    }
    GRAMMAR = {
        r"vrf [\w-]+": {FAMILY: {}, FAMILY6: {}, r"(description) .+": None},
        r"interface \S+": {
            r"(description) .+|shutdown": None,
            r"(vrf) \S+": None,
            r"(ipv[46] mtu) \d+": None,
            rf"ipv6 address {NET6}|ipv6 nd suppress-ra": None,
            rf"(ipv4 address) {IP} {IP}": None,
            r"(encapsulation) (?:(?:dot1ad \d+ )?dot1q|dot1ad) \d+": None,
            r"service-policy (?:input|output) \S+": None,
            # An interface has one ingress list for each family, and a new one replaces it.
            r"(ipv[46] access-group) (?:common \S+ )?\S+ ingress": None,
            r"ipv4 verify unicast source reachable-via rx": None,
        },
        r"ipv[46] access-list [\w-]+": {r"(\d+) (?:permit|deny) (?:ipv[46]|tcp|udp|icmp|icmpv6) [\w.:/ ]+": None},
        r"class-map match-any [\w-]+": {r"match precedence [0-7 ]+": None},
        r"policy-map [\w-]+": {r"class [\w-]+": {r"police rate \d+ mbps": {r"exceed-action drop": None}}},
        r"snmp-server vrf [\w-]+": {r"context [\w-]+": None},
        r"snmp-server context [\w-]+": None,
        r"router static": {
            r"vrf \S+": {
                FAMILY: {rf"{NET} \S+ {IP}{ROUTE_BFD}(?: tag \d+)?": None},
                FAMILY6: {rf"{NET6} \S+ {IP6}{ROUTE_BFD}(?: tag \d+)?": None},
            }
        },
        r"router bgp \d+": {
            r"vrf \S+": {
                r"rd auto": None,
                rf"(bgp router-id) {IP}": None,
                "default-information originate": None,
                FAMILY: {rf"network {NET}": None, r"(redistribute static) route-policy \S+": None},
                FAMILY6: {r"(redistribute static) route-policy \S+": None},
                rf"neighbor {IP}": {**NEIGHBOR, FAMILY: POLICIES},
                rf"neighbor {IP6}": {**NEIGHBOR, FAMILY6: POLICIES},
            }
        },
    }
    NEEDS = (
        (r"^(?:snmp-server )?vrf (\S+)", r"vrf \1"),
        (r"^context (\S+)", r"snmp-server context \1"),
        (r"^(ipv[46]) access-group .*?(\S+) ingress", r"\1 access-list \2"),
        (r"route-policy (\S+)", r"route-policy \1"),
        (r"destination in (\S+)", r"prefix-set \1"),
        (r"^service-policy \w+ (\S+)", r"policy-map \1"),
        (r"^class (tl-\S+)", r"class-map match-any \1"),
        (rf"^(?:{NET}|{NET6}) (\S+) ", r"interface \1"),
    )
    # The header and the lines so far of the prefix set or route policy that is being typed. It
    # replaces the old one whole.
    typing = None

    def apply(self, command):
        if self.typing:
            self.type(*self.typing, command)
        elif re.fullmatch(r"(prefix-set|route-policy) [\w-]+", command) and not self.entered:
            self.typing = (command, [])
        elif command.endswith(" eq 3784"):
            super().apply(command.replace(" eq 3784", " eq bfd"))
        elif match := re.fullmatch(r"password encrypted (\d\d)((?:[0-9A-F]{2})+)", command):
            key = self.xor(bytes.fromhex(match[2]), int(match[1]))
            super().apply(f"password encrypted 11{self.xor(key, 11).hex().upper()}")
        else:
            super().apply(command)

    def type(self, header, body, line):
        is_set = header.startswith("prefix-set")
        if line != ("end-set" if is_set else "end-policy"):
            return body.append(line)
        entry = rf"(?:{NET}|{NET6})(?: le \d+)?"
        if is_set and not re.fullmatch(rf"(?:{entry},)*{entry}", "".join(body)):
            raise Refused(f"malformed {header}")
        depth, text = 1, ""
        for statement in body:
            depth -= statement == "endif"
            text += f"\n{'  ' * depth}{statement}"
            depth += statement.startswith("if ")
            if not is_set and not re.fullmatch(self.STATEMENT, statement):
                raise Refused(f"unknown statement: {statement}")
        if depth != 1:
            raise Refused(f"unbalanced {header}")
        self.config[header], self.typing = {f"{text[2:]}\n{line}": {}}, None

    def xor(self, data, salt):
        return bytes(byte ^ self.PAD[(salt + at) % len(self.PAD)] for at, byte in enumerate(data))

    def keys(self):
        found = re.findall(r"password encrypted (\d\d)(\w+)", self.show())
        return [self.xor(bytes.fromhex(key), int(salt)).decode() for salt, key in found]
