"""Where a real client runs: with only loopback, an empty environment and a scratch home."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.cli import ROOT
from tests.support.waiting import eventually

# It hands a listening socket out of the namespace, and keeps that alive until its input closes.
_HOLDER = """
import socket, subprocess, sys
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
assert [name for _, name in socket.if_nameindex()] == ["lo"]
with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(fileno=0) as parent:
    socket.send_fds(parent, [b"."], [listener.fileno()])
    parent.recv(1)
"""
# The installed command may belong to another checkout that shares this one's environment.
_FAIRWAY = f"""#!{sys.executable}
import sys
sys.path.insert(0, {str(ROOT)!r})
from fairway_site.launch import main
sys.exit(main())
"""
_AS_ROOT = os.geteuid() == 0


class Island:
    def __init__(self, pid, listener, home):
        self.listener, self.home = listener, home
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        as_user = [] if _AS_ROOT else ["--user", "--preserve-credentials"]
        self._enter = ["nsenter", "--target", str(pid), "--net", *as_user]

    def command(self, argv, variables, *, also_on_path):
        """`argv` as it is run here, with only these variables and what any program needs."""
        folders = [self.home / "bin", Path(sys.executable).parent, also_on_path, "/usr/bin:/bin"]
        least = {"PATH": ":".join(map(str, folders)), "HOME": self.home, "LANG": "C.UTF-8"}
        pairs = (f"{name}={value}" for name, value in (least | variables).items())
        return [*self._enter, "env", "-i", *pairs, *map(str, argv)]


@contextmanager
def island(home):
    (home / "bin").mkdir(parents=True)
    (home / "bin/fairway").write_text(_FAIRWAY)
    (home / "bin/fairway").chmod(0o755)
    ours, theirs = socket.socketpair()
    unshare = ["unshare", "--net", *([] if _AS_ROOT else ["--map-root-user"])]
    path = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    with subprocess.Popen(
        [*unshare, sys.executable, "-c", _HOLDER], stdin=theirs, env=path
    ) as holder:
        theirs.close()
        with ours:
            [descriptor] = socket.recv_fds(ours, 1, 1)[1]
            with socket.socket(fileno=descriptor) as listener:
                yield Island(holder.pid, listener, home)
            # A client whose terminal has closed still writes to its home as it ends.
            inside = ["pgrep", "--ns", str(holder.pid), "--nslist", "net"]
            eventually(lambda: int(subprocess.check_output([*inside, "--count"])) == 1)
