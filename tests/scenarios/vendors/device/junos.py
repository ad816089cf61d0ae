"""How Junos changes a config: `set` and `delete` name a statement by its whole path."""

import re

from sections import IP, IP6, NET, NET6, Refused, walk

FAMILIES = ["QzF3n6/9CAtpu0O", "B1IREhcSyrleKvMW8LXx", "7N-dVbwsY2g4oaJZGUDj", "iHkq.mPf5T"]
LETTERS = "".join(FAMILIES)
WEIGHTS = [[1, 4, 32], [1, 16, 32], [1, 8, 32], [1, 64], [1, 32], [1, 4, 16, 128], [1, 32, 64]]

# As in `sections.py`, a line replaces any other line that matches the same pattern with the same
# first group.
FILTER = {r"filter": {r"(input|output) \S+": None}}
INTERFACES = {
    r"[a-z][\w/:-]+": {
        r"(description) \S+": None,
        r"(mtu|encapsulation) \S+": None,
        r"flexible-vlan-tagging": None,
        r"ether-options": {r"(802\.3ad) ae\d+": None},
        r"aggregated-ether-options": {r"lacp": {r"active|periodic fast": None}},
        r"unit \d+": {
            r"(description) \S+": None,
            r"disable|input-vlan-map push|output-vlan-map pop": None,
            r"(vlan-id|vlan-id-list) [\d-]+": None,
            r"(vlan-tags) outer 0x88a8\.\d+(?: inner \d+)?": None,
            r"family inet": {r"(mtu) \d+": None, rf"address {NET}|rpf-check": None, **FILTER},
            r"family inet6": {r"(mtu) \d+": None, rf"address {NET6}": None, **FILTER},
            r"family ethernet-switching": FILTER,
        },
    }
}
MATCHES = {
    r"(?:source|destination)-address": {rf"{NET}|{NET6}": None},
    r"(?:protocol|next-header|ip-protocol|ether-type) \w+|(?:source|destination)-port [\d-]+|tcp-established": None,
    r"(ttl|hop-limit) 255": None,
    r"ip-version": {r"ipv6": {r"next-header \w+|(?:source|destination)-port [\d-]+": None}},
}
ACTIONS = {r"accept|discard": None, r"(policer) \S+": None}
FILTERS = {r"filter \S+": {r"term \S+": {r"from": MATCHES, r"then": ACTIONS}}}
FIREWALL = {
    r"family (?:inet6?|ethernet-switching)": FILTERS,
    r"policer \S+": {
        r"if-exceeding": {r"(bandwidth-limit|burst-size-limit) \d+[kmg]?": None},
        r"then": {r"discard": None},
    },
}
THEN = {
    r"accept|reject": None,
    r"next-hop self|community (?:add|delete) \S+": None,
    r"(local-preference) \d+": None,
    r'(as-path-prepend) "[\d ]+"': None,
}
FROM = {
    r"protocol (?:bgp|static|direct)|tag \d+|prefix-list \S+": None,
    rf"route-filter (?:{NET}|{NET6}) (?:exact|orlonger)": None,
}
LIMIT = {r"(maximum) \d+": None, r"(teardown) idle-timeout \d+": None}
BFD = {r"bfd-liveness-detection": {r"(minimum-interval|multiplier) \d+": None}}
GROUP = {
    r"(type) (?:in|ex)ternal": None,
    r"(ttl) 255": None,
    r"(local-as) \d+ private no-prepend-global-as": None,
    r"keep none|enforce-first-as|shutdown|(?:im|ex)port \S+": None,
    rf"neighbor (?:{IP}|{IP6})": {r"(peer-as) \d+": None, rf"(local-address) (?:{IP}|{IP6})": None},
    r'(authentication-key) "\$9\$[\w/.-]+"': None,
    r"family inet6?": {r"unicast": {r"accepted-prefix-limit": LIMIT}, r"(unicast)": None},
    **BFD,
}


def route(address):
    hops = {rf"next-hop {address}": None, rf"qualified-next-hop {address}": BFD}
    return {**hops, r"(tag) \d+": None, **BFD}


INSTANCE = {
    r"instance-type virtual-router|interface \S+": None,
    r"routing-options": {
        r"(router-id) [\d.]+": None,
        r"autonomous-system \d+(?: independent-domain no-attrset)?": None,
        r"static": {rf"route {NET}": route(IP)},
        r"rib [\w-]+\.inet6\.0": {r"static": {rf"route {NET6}": route(IP6)}},
    },
    r"protocols": {r"bgp": {r"group \S+": GROUP}},
}
GRAMMAR = {
    r"groups": {r"[\w-]+": {r"interfaces": INTERFACES}},
    r"interfaces": INTERFACES,
    r"policy-options": {
        r"prefix-list \S+": {NET: None},
        r"community \S+ members [\w*:]+": None,
        r"policy-statement \S+": {r"term \S+": {r"from": FROM, r"then": THEN}, r"then": THEN},
    },
    r"firewall": FIREWALL,
    r"routing-instances": {r"[\w-]+": INSTANCE},
    r"vlans": {r"[\w-]+": {r"interface \S+": None, r"(vlan-id) \d+": None}},
}


class Junos:
    entered = ()

    def __init__(self, config):
        self.config = config

    def apply(self, command):
        verb, _, path = command.partition(" ")
        if verb not in ("set", "delete"):
            raise Refused(f"unknown: {command}")
        (put if verb == "set" else delete)(self.config, GRAMMAR, path)

    def check(self):
        policies, interfaces = (self.config.get(name, {}) for name in ("policy-options", "interfaces"))
        firewall = [path[-1] for path in walk(self.config.get("firewall", {}))]
        members = [path[-1] for path in walk(self.config) if path[-1].startswith("interface ")]
        if len(set(members)) < len(members):
            raise Refused("an interface is in two instances")
        for *above, row in walk(self.config):
            word, _, name = row.partition(" ")
            port, _, unit = name.partition(".")
            if (
                (word in ("import", "export") and f"policy-statement {name}" not in policies)
                or (word == "prefix-list" and above[-1] == "from" and row not in policies)
                or (above[-1:] == ["then"] and word == "community" and not is_defined(row.split()[-1], policies))
                or (word == "input" and f"filter {name}" not in firewall)
                or (word == "policer" and row not in self.config.get("firewall", {}))
                or (word == "802.3ad" and name not in interfaces)
                or (word == "interface" and f"unit {unit}" not in interfaces.get(port, {}))
            ):
                raise Refused(f"{row} refers to nothing")

    def show(self):
        return "## Last commit: 2026-01-01 00:00:00 UTC by trunkline\n" + "\n".join(lines(self.config))

    def keys(self):
        return [decode(key) for key in re.findall(r'"\$9\$(.*)"', self.show())]


def is_defined(community, policies):
    return any(row.startswith(f"community {community} ") for row in policies)


def put(section, grammar, path):
    for pattern, inside in grammar.items():
        if inside is not None and (match := re.match(f"({pattern}) ", path)):
            return put(section.setdefault(match[1], {}), inside, path[match.end() :])
        if inside is None and (match := re.fullmatch(pattern, path)):
            for old in [old for old in section if match.groups() and old.startswith(f"{match[1]} ")]:
                del section[old]
            section[re.sub(r'(?<="\$9\$).*(?=")', resalt, path)] = {}
            return
    raise Refused(f"unknown: {path}")


def delete(section, grammar, path):
    for pattern, inside in grammar.items():
        if inside is not None and (match := re.match(f"({pattern}) ", path)) and match[1] in section:
            delete(section[match[1]], inside, path[match.end() :])
            # A section that has a name stays, even with nothing in it.
            if not section[match[1]] and (re.fullmatch(r"[a-z -]+", pattern) or inside is FILTERS):
                del section[match[1]]
            return
    rows = [row for row in section if f"{row} ".startswith(f"{path} ")]
    # Deleting only a community's members is refused. On a device the empty community would stay,
    # and fail the commit.
    # Deleting an AS with its flags would likewise remove only the last flag.
    if len(rows) != 1 or " members " in path or path.startswith(("local-as ", "autonomous-system ")):
        raise Refused(f"statement not found: {path}")
    del section[rows[0]]


def lines(section):
    for row, under in section.items():
        only = next(iter(under)) if len(under) == 1 else ""
        if re.fullmatch(r"then (accept|reject)|from protocol \w+|route \S+ next-hop \S+", f"{row} {only}"):
            yield f"{row} {only};"
        elif under:
            yield from (f"{row} {{", *(f"    {line}" for line in lines(under)), "}")
        else:
            yield f"{row};" + " ## SECRET-DATA" * ("$9$" in row)


def steps(encoded):
    """Returns the distances between the letters of a `$9$` key, which are what encodes the key."""
    filler = 3 - next(number for number, family in enumerate(FAMILIES) if encoded[0] in family)
    places = [LETTERS.index(letter) for letter in encoded[0] + encoded[1 + filler :]]
    return [(after - before) % len(LETTERS) for before, after in zip(places, places[1:], strict=False)]


def resalt(match):
    """Encodes the same key with another salt, so that the config does not show the text that was sent."""
    encoded, at = "Qabd", 0
    for step in steps(match[0]):
        at = (at + step) % len(LETTERS)
        encoded += LETTERS[at]
    return encoded


def decode(encoded):
    left, key = steps(encoded), ""
    while left:
        key += chr(sum((left.pop(0) - 1) * weight for weight in WEIGHTS[len(key) % len(WEIGHTS)]))
    return key
