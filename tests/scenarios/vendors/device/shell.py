"""A scripted device, kept in a folder. It is written from the vendors' manuals, and knows nothing of the renderers.

    shell.py VENDOR FOLDER            the device's shell, for sshd to run
    shell.py VENDOR FOLDER edit       commits the commands on stdin, and prints the config
    shell.py VENDOR FOLDER keys       prints the BGP keys in the clear

In the folder, `start.txt` is the device's first config, and `log` records every command. To inject a fault, write a
text to a file named after the fault. The fault then applies to every command that contains the text:

    refuse    answers with an error
    drop      ends the connection
    hang      never answers
    ignore    accepts the command and does nothing
    wait      holds the command until the file is gone
"""

import fcntl
import json
import os
import signal
import sys
import time
from pathlib import Path

from junos import Junos
from sections import Eos, IosXr, Refused, Vrp, load


class Shell:
    SHOW, SETTINGS = "show running-config", ()

    def __init__(self, folder):
        self.folder, self.candidate, self.lock_file = folder, None, None

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else None

    def write(self, name, text):
        (self.folder / "new").write_text(text)
        (self.folder / "new").rename(self.folder / name)

    def running(self):
        text = self.read("running")
        return self.EDITOR(json.loads(text) if text else load(self.read("start.txt")))

    def lock(self):
        self.lock_file = (self.folder / "lock").open("w")
        try:
            fcntl.flock(self.lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.lock_file = None
            raise Refused("the configuration is locked by another user") from None

    def unlock(self):
        self.lock_file.close()
        self.lock_file = None

    def open(self):
        self.candidate = self.running()

    def commit(self):
        """Commits for good. It removes the file `trial`, which holds the config that a trial commit reverts to."""
        if self.candidate.entered:
            raise Refused("a section is still open")
        self.candidate.check()
        self.write("running", json.dumps(self.candidate.config))
        (self.folder / "trial").unlink(missing_ok=True)

    def commit_on_trial(self):
        before = self.read("trial") or json.dumps(self.running().config)
        self.commit()
        self.write("trial", before)

    def revert(self):
        if self.read("trial"):
            (self.folder / "trial").rename(self.folder / "running")

    def ask(self, question, answer):
        print(question, end="", flush=True)
        if input() != answer:
            raise Refused("cancelled")

    def has_fault(self, fault, command):
        text = self.read(fault)
        return text is not None and text in command

    def serve(self):
        print("Authorized use only.")
        while True:
            command = input(self.prompt())
            with (self.folder / "log").open("a") as log:
                print(command, file=log)
            while self.has_fault("wait", command):
                time.sleep(0.01)
            if self.has_fault("hang", command):
                sys.stdin.read()
            if self.has_fault("drop", command):
                os.kill(os.getppid(), signal.SIGKILL)
                return
            try:
                if self.has_fault("refuse", command):
                    raise Refused(f"failed at {command.split()[-1]}")
                if command == self.SHOW:
                    print(self.running().show())
                elif not command.startswith(self.SETTINGS) and not self.has_fault("ignore", command):
                    self.run(command)
            except Refused as refusal:
                print(self.ERROR.format(refusal))

    def edit(self, command):
        if not self.candidate or not self.lock_file:
            raise Refused(f"not in exclusive configuration mode: {command}")
        self.candidate.apply(command)

    def hang_up(self):
        pass


class Juniper(Shell):
    EDITOR, ERROR, SETTINGS = Junos, "error: {}", ("set cli ",)

    @property
    def SHOW(self):
        return "run show configuration" if self.candidate else "show configuration"

    def prompt(self):
        return "\n[edit]\ntrunkline@edge-1# " if self.candidate else "\ntrunkline@edge-1> "

    def run(self, command):
        match command.split(), bool(self.candidate):
            case ["configure", "exclusive"], False:
                self.lock()
                self.open()
                print("warning: uncommitted changes will be discarded on exit\nEntering configuration mode")
            case ["commit", "confirmed", minutes], True:
                self.commit_on_trial()
                print(f"commit confirmed will be automatically rolled back in {minutes} minutes unless confirmed")
            case ["commit"], True:
                self.commit()
                print("commit complete")
            case ["rollback", "0"], True:
                self.open()
            case ["rollback", "1"], True:
                self.candidate = Junos(json.loads(self.read("trial")))
            case ["exit", "configuration-mode"], True:
                self.candidate = None
                self.unlock()
            case _:
                self.edit(command)


class Cisco(Shell):
    EDITOR, ERROR, SETTINGS = IosXr, "% Failed: {}", ("terminal ",)

    @property
    def SHOW(self):
        return "do show running-config" if self.candidate else "show running-config"

    def prompt(self):
        mode = self.candidate and ("-rpl" if self.candidate.typing else "-sub" * len(self.candidate.entered))
        return f"RP/0/RSP0/CPU0:edge-1(config{mode})#" if self.candidate else "RP/0/RSP0/CPU0:edge-1#"

    def run(self, command):
        match command.split(), bool(self.candidate):
            case ["configure", "exclusive"], False:
                self.lock()
                self.open()
            case ["commit", "confirmed", _, "show-error"], True:
                self.commit_on_trial()
            case ["commit"], True:
                self.commit()
            case ["root"], True:
                self.candidate.entered.clear()
            case ["abort"], True:
                if self.read("trial"):
                    self.ask("You are exiting after a 'commit confirm'.\nDo you wish to exit? [no]: ", "yes")
                self.hang_up()
                self.candidate = None
                self.unlock()
            case ["prefix-set" | "route-policy", _], True if command in self.candidate.config:
                print(f"% WARNING: Policy object '{command}' exists! It will be replaced.")
                self.edit(command)
            case _:
                self.edit(command)

    def hang_up(self):
        if self.candidate:
            self.revert()


class Arista(Shell):
    EDITOR, ERROR, SETTINGS = Eos, "% {}", ("terminal ", "enable")
    session = None

    def prompt(self):
        return f"access-1(config-s-{self.session[:6]})#" if self.candidate else "access-1#"

    def run(self, command):
        match command.split(), bool(self.candidate):
            case ["configure", "lock"], False:
                self.lock()
            case ["configure", "unlock"], False:
                self.unlock()
            case ["configure", "session", name], False:
                self.session = name
                self.open()
            case ["commit", "timer", _], True:
                if self.read("trial"):
                    raise Refused("another session is pending a commit timer")
                self.commit_on_trial()
                self.candidate = None
            case ["end"], True:
                self.candidate = None
            case ["configure", "session", self.session, "commit"], False:
                (self.folder / "trial").unlink()
            case ["configure", "session", self.session, "abort"], False:
                self.revert()
            case ["write", "memory"], False:
                self.write("saved", self.read("running"))
            case _:
                self.edit(command)


class Huawei(Shell):
    EDITOR, ERROR, SETTINGS, SHOW = Vrp, "Error: {}", ("screen-length ",), "display current-configuration"

    def prompt(self):
        if not self.candidate:
            return "<access-1>"
        return f"[*access-1{''.join('-' + row.split()[-1] for row, *_ in self.candidate.entered)}]"

    def run(self, command):
        match command.split(), bool(self.candidate):
            case ["configuration", "exclusive"], _:
                self.lock()
            case ["undo", "configuration", "exclusive"], _:
                self.unlock()
            case (["system-view"], False) | (["clear", "configuration", "candidate"], True):
                self.open()
            case ["commit", "trial", _], True:
                self.commit_on_trial()
            case ["commit"], True:
                self.commit()
            case ["abort", "trial"], True:
                self.revert()
            case ["return"], True:
                self.candidate = None
            case ["save"], False:
                self.ask("Warning: The current configuration will be written to the device. Continue? [Y/N]:", "Y")
                self.write("saved", self.read("running"))
            case _:
                self.edit(command)


def main(vendor, folder, action=None):
    shell = {"arista": Arista, "cisco": Cisco, "huawei": Huawei, "juniper": Juniper}[vendor](Path(folder))
    if action == "keys":
        print("\n".join(shell.running().keys()))
    elif action == "edit":
        shell.open()
        if commands := sys.stdin.read().splitlines():
            for command in commands:
                shell.candidate.apply(command.strip())
            shell.commit()
        print(shell.running().show())
    else:
        signal.signal(signal.SIGHUP, lambda *_: sys.exit())
        try:
            shell.serve()
        finally:
            shell.hang_up()


main(*sys.argv[1:])
