import re

from tests.support.paste import paste


def test_every_command_in_the_guide_works_in_its_order(fairway, repo, monkeypatch):
    fairway("add", "--title", "Rotate tokens", "--check", "true")
    tree = repo.worktree("tokens")
    guide = fairway("agent-guide")["text"]
    commands = re.findall("`(fairway .+?)`", guide)
    assert (len(commands), len(guide.splitlines())) == (6, 15)
    for command in commands:
        monkeypatch.chdir(repo.path if "reviewer" in command else tree.path)
        assert paste(command.replace("90s", "0s")) == 0, command
        tree.commit({"tokens.py": "rotated\n"})
    assert fairway("show", "T-1")["review_waits"][0]["action"] == "await_review"
