import re
import shlex


def test_every_command_in_the_guide_works_in_its_order(fairway, repo):
    fairway("add", "--title", "Rotate tokens", "--check", "true")
    tree = repo.worktree("tokens")
    commands = re.findall(r"(?m)^ *`fairway (.+)`$", fairway("agent-guide")["text"])
    assert len(commands) == 14
    for command in commands:
        words = shlex.split(command.replace("90s", "0s"))
        assert fairway.text("-C", tree.path, *words).status == 0, command
