"""Gives the agent access to Annet and to one device's shell.

The program reads one JSON request from each line of stdin, and prints one line of JSON in reply.

Annet's usual transport, gnetcli, accepts any host key. So the shell is reached through OpenSSH,
which checks the key on the same connection that carries the commands. The program has no timeouts:
the agent enforces them, and kills this whole process group.
"""

import gc
import json
import os
import re
import select
import subprocess
import sys
import traceback
from dataclasses import dataclass
from typing import Any

Message = dict[str, Any]

CONTROL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00\x07\x08\r]")


class Failed(Exception):
    """A request has failed. The exception's argument is the reply to send."""


@dataclass
class Terminal:
    """The patterns that interpret the shell's output. vendor/dialect.rs describes each one."""

    prompt: str
    error: str
    questions: list[tuple[str, str]]
    whole: str


class Shell:
    def __init__(self, ssh: list[str], terminal: Terminal) -> None:
        self.terminal = terminal
        self.prompt = terminal.prompt.replace("{host}", r"(?P<host>[\w.-]+)", 1).replace("{host}", r"[\w.-]+")
        pipe = subprocess.PIPE
        self.ssh = subprocess.Popen(ssh, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, bufsize=0)

    def greet(self) -> None:
        """Learns the device's name from its first prompt, so that no config line passes for one."""
        _, prompt = self.read_to_prompt()
        if prompt["host"]:
            self.prompt = self.terminal.prompt.replace("{host}", re.escape(prompt["host"]))

    def fetch(self, command: str) -> str:
        text = "".join(f"{line.rstrip()}\n" for line in self.run(command).split("\n"))
        if not re.search(f"^(?:{self.terminal.whole})$", text, re.MULTILINE):
            raise Failed({"partial": None})
        return text

    def send(self, commands: list[str]) -> None:
        """Runs the commands in order, and stops at the first one that the device refuses."""
        for command in commands:
            said = self.run(command.strip())
            if re.search(f"^(?:{self.terminal.error})", said, re.MULTILINE):
                raise Failed({"refused": {"command": command.strip(), "said": said}})

    def run(self, command: str) -> str:
        self.type(command)
        # The first line is dropped. It is the command's echo, which the shell may have redrawn
        # together with the prompt.
        return self.read_to_prompt(after_echo=True)[0].partition("\n")[2]

    def type(self, line: str) -> None:
        assert self.ssh.stdin
        try:
            self.ssh.stdin.write(f"{line}\n".encode())
        except BrokenPipeError:
            raise Failed({"lost": ""}) from None

    def read_to_prompt(self, after_echo: bool = False) -> tuple[str, re.Match[str]]:
        """Returns the output before the next prompt, and the match of that prompt."""
        data = bytearray()
        answered = 0
        while chunk := self.read():
            data += chunk
            start = data.rfind(b"\n") + 1
            if after_echo and not start:
                continue
            last = plain(data[max(start, answered) :])
            if prompt := re.fullmatch(self.prompt, last):
                return plain(data[:start]), prompt
            # Only questions that follow a command are answered. The agent must not answer one at
            # login, such as whether to change the password.
            for question, answer in self.terminal.questions if after_echo else []:
                if re.search(f"(?:{question})$", last):
                    self.type(answer)
                    answered = len(data)
        # The connection has ended. Output before the first prompt comes from ssh or is a banner, so
        # it is safe to report. Later output may be config, with keys.
        raise Failed({"lost": "" if after_echo else plain(data)})

    def read(self) -> bytes:
        assert self.ssh.stdout
        # The agent sends nothing while it waits for a reply, so stdin becomes readable only if the
        # agent has given up or died.
        if sys.stdin in select.select([self.ssh.stdout, sys.stdin], [], [])[0]:
            sys.exit(1)
        return os.read(self.ssh.stdout.fileno(), 1 << 16)

    def close(self) -> None:
        self.ssh.kill()
        self.ssh.wait()


def plain(data: bytearray) -> str:
    return CONTROL_CODES.sub("", data.decode(errors="replace"))


def diff(model: str, rules: str, order: str | None, acl: str, running: str, target: str) -> list[str]:
    """Returns the commands that bring the lines within the ACL from `running` to `target`."""
    # These imports take half a second, so they are left until a diff needs them.
    from annet import api, hardware, rulebook
    from annet.annlib import patching
    from annet.annlib.netdev.views.hardware import HardwareView
    from annet.annlib.rbparser.acl import compile_acl_text
    from annet.annlib.rbparser.ordering import compile_ordering_text
    from annet.rulebook.patching import compile_patching_text, merge_patch_rulebooks
    from annet.vendors import registry_connector, tabparser

    if hardware.hardware_connector.is_default():
        hardware.hardware_connector.set(hardware.AnnetHardwareProvider)
    hw = HardwareView(model)
    vendor = registry_connector.get().match(hw)
    book = rulebook.DefaultRulebookProvider().get_rulebook(hw)
    book["patching"] = merge_patch_rulebooks(book["patching"], compile_patching_text(rules, vendor.NAME), vendor.NAME)
    if order:
        book["ordering"] = compile_ordering_text(order, vendor.NAME)
    formatter = vendor.make_formatter()
    scope = compile_acl_text(acl, vendor.NAME)

    old, new = (patching.apply_acl(tabparser.parse_to_tree(text, formatter.split), scope) for text in (running, target))
    changes = patching.make_diff(old, new, book, [scope])
    patch = api.patch_from_pre(patching.make_pre(changes), hw, book, add_comments=False)
    return ["  " * (len(path) - 1) + path[-1] for path in formatter.cmd_paths(patch)]


def serve() -> None:
    shell: Shell | None = None

    def answer(request: Message) -> object:
        nonlocal shell
        match request:
            case {"diff": arguments}:
                return diff(**arguments)
            case {"connect": {"ssh": ssh, "terminal": terminal}}:
                shell = Shell(ssh, Terminal(**terminal))
                shell.greet()
            case {"fetch": command} if shell:
                return shell.fetch(command)
            case {"send": commands} if shell:
                shell.send(commands)
            case _:
                raise ValueError
        return None

    try:
        for line in sys.stdin:
            reply: Message
            try:
                reply = {"done": answer(json.loads(line))}
            except Failed as failure:
                reply = failure.args[0]
            except Exception as error:
                # The exception's message is left out, because Annet's messages quote config,
                # including keys.
                reply = {"crashed": f"{type(error).__name__} in {origin(error)}"}
            print(json.dumps(reply), flush=True)
    finally:
        if shell:
            shell.close()


def origin(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{frame.name}, {os.path.basename(frame.filename)}:{frame.lineno}"


if __name__ == "__main__":
    # With the default threshold, the garbage collector takes a fifth of the time that importing
    # Annet needs.
    gc.set_threshold(200_000)
    serve()
