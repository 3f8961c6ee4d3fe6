"""Claude Code and Codex: starting each, trusting what `setup` names, and calling its tools."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from cli.setup.clients import CLIENTS
from tests.clients.model import Call

PROGRAMS = Path(__file__).parent / "node_modules" / ".bin"


class Client:
    def __init__(self, island, main):
        if not (PROGRAMS / self.name).exists():
            pytest.skip("The agents' clients are not installed. Run: make clients")
        self.island, self.main, self.home = island, main, island.home
        (self.home / "tmp").mkdir(exist_ok=True)
        (self.home / ".gitconfig").write_text("[user]\nname = builder\nemail = b@example.com\n")
        self.shared = {"TMPDIR": self.home / "tmp", "RUNS": self.home / "tmp" / "runs"}

    def command(self, script, *args, **variables):
        """`script` is the name under which the model plays its part."""
        own, options = self.connection(f"{self.island.url}/{script}")
        argv = [PROGRAMS / self.name, *args, *options]
        tools = ":".join(str(Path(shutil.which(name)).parent) for name in ("git", "node"))
        return self.island.command(argv, self.shared | own | variables, also_on_path=tools)

    def run(self, script, folder, *args):
        command = self.command(script, *args, *self.headless, *self.options_in(folder), "Go")
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=240
        )
        assert done.returncode == 0, done.stderr.decode()


class Claude(Client):
    name = "claude"
    # What its person would allow for any builder.
    headless = ("--allowedTools=Bash,Write,mcp__fairway", "--permission-mode=default", "-p")
    interactive = ("--permission-mode=default",)
    at_its_input, at_a_prompt = "❯", "Do you want to proceed?"

    def connection(self, url):
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1}
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": "dummy"} | quiet, []

    def options_in(self, _folder):
        return []

    def trust(self, *folders):
        trusted = {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["fairway"]}
        projects = {str(folder): trusted for folder in (self.main, *folders)}
        state = {"hasCompletedOnboarding": True, "projects": projects}
        (self.home / ".claude.json").write_text(json.dumps(state))

    def use_its_sandbox(self):
        sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
        (self.home / ".claude").mkdir(exist_ok=True)
        (self.home / ".claude/settings.json").write_text(json.dumps({"sandbox": sandbox}))

    def shell(self, command):
        return Call("Bash", {"command": command})

    needing_permission = shell

    def write(self, folder, name, text):
        return Call("Write", {"file_path": str(folder / name), "content": f"{text}\n"})

    def tool(self, name, **arguments):
        return Call(f"mcp__fairway__{name}", arguments)


class Codex(Client):
    name = "codex"
    headless = ("exec", "--sandbox=workspace-write")
    interactive = ("--no-daemon", "--sandbox=workspace-write")
    at_its_input, at_a_prompt = "›", "Would you like to run"

    def connection(self, url):
        return {"DUMMY_KEY": "dummy"}, ["-c", f'model_providers.scripted.base_url="{url}"']

    def options_in(self, folder):
        """As `worktree add` says to start it."""
        words = CLIENTS["codex"].start.removeprefix("codex --no-daemon")
        said = subprocess.check_output(
            ["sh", "-c", f"printf '%s\n' {words}"], cwd=folder, text=True
        )
        return ["=".join(said.splitlines())]

    def trust(self, *folders):
        """It records what `/hooks` records. Its sandbox does not open /tmp, where tests run."""
        (self.home / ".codex").mkdir()
        # It runs commands in a login shell, which sets the PATH anew.
        path = next(word for word in self.command("none") if word.startswith("PATH="))
        (self.home / ".profile").write_text(f"export {shlex.quote(path)}\n")
        config = self.home / ".codex" / "config.toml"
        config.write_text(
            'model_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            '[model_providers.scripted]\nname = "Scripted"\nwire_api = "responses"\n'
            'env_key = "DUMMY_KEY"\n[sandbox_workspace_write]\nexclude_slash_tmp = true\n'
            f'[projects."{self.main}"]\ntrust_level = "trusted"\n'
        )
        listed = self._ask("hooks/list", cwds=[str(folders[0])])["data"][0]
        assert (listed["warnings"], listed["errors"]) == ([], [])
        with config.open("a") as file:
            for hook in listed["hooks"]:
                file.write(
                    f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
                )

    def use_its_sandbox(self):
        """It is on in every test."""

    def _ask(self, method, **params):
        hello = {"method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
        messages = [
            hello | {"id": 1},
            {"method": "initialized"},
            {"id": 2, "method": method, "params": params},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(self.command("none", "app-server"), text=True, **pipes) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            return next(one for one in map(json.loads, server.stdout) if one.get("id") == 2)[
                "result"
            ]

    def _calling(self, tool, argument):
        return Call("exec", f"text(await tools.{tool}({json.dumps(argument)}))")

    def shell(self, command):
        return self._calling("exec_command", {"cmd": command, "yield_time_ms": 30_000})

    def needing_permission(self, command):
        asked = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        return self._calling("exec_command", {"cmd": command} | asked)

    def write(self, _folder, name, text):
        return self._calling(
            "apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch"
        )

    def tool(self, name, **arguments):
        return self._calling(f"mcp__fairway__{name}", arguments)
