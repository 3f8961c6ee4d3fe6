"""A program that treats keys and pastes as Codex and Claude Code do: `agent.py LOG [OPTION…]`.

It logs each text that it submits, and "approved" when a dialog is answered with Enter or `y`.

dialog, working   It starts with a dialog, which drops a paste, or at work.
asks-on-paste     A dialog opens just as the first paste comes.
typist            A person presses a key just before a paste.
folds, slow       It shows a paste as a placeholder, or a second late.
draws-cursor      It hides the cursor and draws its own.
no-brackets       It cannot tell a paste from typing.
"""

import json
import os
import re
import sys
import time
import tty
from pathlib import Path

START, END = "\x1b[200~", "\x1b[201~"
HINT = "Ask me anything"


class Agent:
    def __init__(self, log, options):
        self.log, self.options = log, options
        self.text, self.at, self.pasted, self.mark = "", 0, "", "›"

    def note(self, what):
        with self.log.open("a") as file:
            print(json.dumps(what), file=file)

    def insert(self, text):
        self.text = self.text[: self.at] + text + self.text[self.at :]
        self.at += len(text)

    def paste(self, text):
        if "asks-on-paste" in self.options:
            self.options = {"dialog"}
        if "dialog" in self.options:
            return
        if "typist" in self.options:
            self.insert("x")
        if "slow" in self.options:
            time.sleep(1)
        self.pasted = text.replace("\r", "\n")
        folded = f"[Pasted Content {len(text)} chars]"
        self.insert(folded if "folds" in self.options else self.pasted)

    def key(self, key):
        if key == "\x07":
            self.note("read")
        elif key == "\x04":
            sys.exit()
        elif "dialog" in self.options:
            if key in "\ry":
                self.note("approved")
            if key in "\ryn":
                self.options.remove("dialog")
        elif key == "\r":
            self.note(re.sub(r"\[Pasted.*?\]", self.pasted, self.text))
            self.text, self.at = "", 0
        elif key == "\x01":
            self.at = 0
        elif key == "!" and not self.text:
            self.mark = "!"
        else:
            self.insert(key)

    def draw(self):
        if "dialog" in self.options:
            return "\x1b[?25lRun this command?\r\n\r\n› 1. Yes (y)\r\n  2. No (n)\r\n"
        width, height = os.get_terminal_size()
        marked = f"{self.text[: self.at]}\0{self.text[self.at :]}"
        rows = re.findall(f"(?m)^$|.{{1,{width - 3}}}", marked)[4 - height :]
        box = f"{self.mark} " + "\r\n  ".join(rows)
        if not self.text:
            box += f"{HINT[0]}\x1b[2m{HINT[1:]}\x1b[0m" if self.draws else f"\x1b[2m{HINT}\x1b[0m"
        if self.draws:
            box = re.sub("\0([^\r]?)", lambda cell: f"\x1b[7m{cell[1] or ' '}\x1b[27m", box)
        status = "Working (esc to interrupt)" if "working" in self.options else "Shall I go on?"
        rule, cursor = "─" * (width - 1), "\x1b[?25l" if self.draws else "\x1b8\x1b[?25h"
        box = box.replace("\0", "\x1b7")
        return f"{status}\r\n{rule}\r\n{box}\r\n{rule}\r\n  ? for shortcuts{cursor}"

    @property
    def draws(self):
        return "draws-cursor" in self.options

    def run(self):
        tty.setraw(0)
        os.write(1, b"" if "no-brackets" in self.options else b"\x1b[?2004h")
        os.write(1, self.draw().encode())
        self.note("read")
        data = ""
        while chunk := os.read(0, 65536):
            data += chunk.decode()
            while data and (END in data or not data.startswith("\x1b")):
                if data.startswith(START):
                    text, _, data = data[len(START) :].partition(END)
                    self.paste(text)
                else:
                    self.key(data[0])
                    data = data[1:]
                if "dialog" not in self.options:
                    os.write(1, b"\x1b[?2004h")
                os.write(1, f"\x1b[H\x1b[2J{self.draw()}".encode())


if __name__ == "__main__":
    Agent(Path(sys.argv[1]), set(sys.argv[2:])).run()
