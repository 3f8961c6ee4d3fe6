"""A worktree's set-up and tear-down: the files that it gets, and the commands that run in it."""

from contextlib import nullcontext
from hashlib import sha256
from pathlib import Path, PurePosixPath
from textwrap import indent

from tasks import git
from tasks.actions.logged_runs import new_log, run_logged
from tasks.actions.worktrees.folders import copy_into
from tasks.actions.worktrees.own_files import producing, saving_own_files
from tasks.actions.worktrees.submodules import update_submodules
from tasks.core.errors import Refusal, warn
from tasks.core.files import locked, scratch_folder
from tasks.core.git_folders import own_git_dir
from tasks.core.git_process import without_hooks
from tasks.core.patterns import DEPENDENCY_FILES, matching
from tasks.core.text import a_few
from tasks.git.checkouts import worktrees_root
from tasks.git.submodules import checkouts_in
from tasks.git.unsaved import operation_in
from tasks.store.connection import release_connection
from tasks.workspace.current import current_config, current_workspace
from tasks.workspace.worktree_record import record_of, save_record, variables_of


class SetUpFailed(Refusal):
    def __init__(self, message: str, log: Path, interrupted: bool) -> None:
        super().__init__("setup_failed", message)
        self.log, self.interrupted = log, interrupted


def set_up(folder: Path, *, may_run: bool = True) -> None:
    """Bring a worktree up to date with its commit. Only one that Fairway made gets the set-up."""
    with without_hooks(unless=may_run):
        update_submodules(folder)
    with locked(own_git_dir(folder)):
        record, command = record_of(folder), current_config().worktrees.setup
        if not record or (record.is_set_up and operation_in(folder)):
            return
        inputs = "" if record.is_scratch else _digest_of_inputs(folder)
        if record.is_set_up and record.set_up_with == inputs:
            return
        if not record.is_scratch:
            refuse_unignored_copies(git.head_of(folder))
        record.is_set_up = False
        save_record(folder, record)
        with producing(folder):
            copy_named_files(folder)
            if command and not may_run:
                warn(f"Without --allow-checks no set-up is run. In {folder}, run: {command}")
                return
            if command:
                with nullcontext() if record.is_scratch else saving_own_files(folder):
                    _run_step(
                        "set-up", command, folder, " The same command tries the set-up again."
                    )
        record.is_set_up, record.set_up_with = True, inputs
        save_record(folder, record)


def tear_down(folder: Path) -> None:
    """Run the tear-down. A failure only warns, so that a dry run can say what will be removed."""
    try:
        if command := current_config().worktrees.teardown:
            _run_step("tear-down", command, folder)
    except SetUpFailed as failure:
        if failure.interrupted:
            raise KeyboardInterrupt from None
        warn(failure.message)


def refuse_unignored_copies(commit: str) -> None:
    """Refuse if `copy` would put a file into a checkout of `commit` that git does not ignore."""
    root, entries = current_workspace().root, current_config().worktrees.copy
    sources = [source for entry in entries for source in _sources(entry)]
    if not sources or not git.is_in_a_checkout(root):
        return
    exposed, paths = [], [str(source.relative_to(root)) for source in sources]
    for prefix, checkout in checkouts_in(root).items():
        if inner := [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]:
            found = _unignored(checkout, "HEAD" if prefix else commit, inner)
            exposed += [prefix + path for path in found]
    if exposed:
        raise Refusal(
            "copy_not_ignored",
            f"[worktrees] copy names {a_few(exposed)}, which git does not ignore, so an agent "
            "could commit it. Add it to .gitignore and commit that, or take it out of `copy`.",
        )


def _unignored(checkout: Path, commit: str, paths: list[str]) -> list[str]:
    """Return the untracked paths that the commit's own .gitignore files do not ignore."""
    listed = git.listed_by("ls-files", "-z", "--others", "--", *paths, cwd=checkout)
    if not listed:
        return []
    folders = {folder for path in listed for folder in PurePosixPath(path).parents}
    tracked = git.listed_by("ls-tree", "-r", "-z", "--name-only", commit, cwd=checkout)
    rules = {str(folder / ".gitignore") for folder in folders}.intersection(tracked)
    with scratch_folder() as scratch:
        for name in rules:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_text(git.git("show", f"{commit}:{name}", cwd=checkout))
        where = (f"--git-dir={own_git_dir(checkout)}", f"--work-tree={scratch}")
        ask = ("--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin")
        asked = "".join(f"./{path}\0" for path in listed)
        ignored = {*git.git(*where, *ask, stdin=asked, cwd=scratch, ok=(0, 1)).split("\0")}
    return [path for path in listed if f"./{path}" not in ignored and path not in tracked]


def _digest_of_inputs(folder: Path) -> str:
    """Return a digest of all that the set-up depends on."""
    settings, files = current_config().worktrees, {}
    for prefix, checkout in checkouts_in(folder).items() if settings.setup else ():
        for entry in git.listed_by("ls-files", "--stage", "-z", cwd=checkout):
            content, _, path = entry.partition("\t")
            files[prefix + path] = content
    named = matching(settings.setup_paths or DEPENDENCY_FILES, files) if files else []
    inputs = (settings.setup, settings.copy, [(path, files[path]) for path in named])
    return sha256(repr(inputs).encode()).hexdigest()


def _sources(entry: str) -> list[Path]:
    root = current_workspace().root
    found = [root / entry] if (root / entry).exists() else sorted(root.glob(entry))
    return [source for source in found if not source.is_relative_to(worktrees_root())]


def copy_named_files(folder: Path) -> None:
    """Copy what `copy` names. Nothing that is there is replaced."""
    for entry in current_config().worktrees.copy:
        if not (sources := _sources(entry)):
            warn(f"[worktrees] copy names {entry}, which the main checkout does not have.")
        for source in sources:
            if not (folder / (path := source.relative_to(current_workspace().root))).exists():
                copy_into(folder, path)


def _run_step(step: str, command: str, folder: Path, advice: str = "") -> None:
    log = new_log(f"{step.replace('-', '')}-{folder.name}")
    timeout = current_config().worktrees.setup_timeout
    release_connection()
    ending = run_logged(command, folder, log, timeout, variables_of(folder))
    if ending.status or ending.interrupted:
        cause = f"ended with status {ending.status}"
        if ending.timed_out or ending.interrupted:
            cause = "ran out of time" if ending.timed_out else "was interrupted"
        raise SetUpFailed(
            f"The {step} of {folder} {cause}: {command}\n{indent(ending.tail, '  | ')}\n"
            f"Its log is {log}.{advice}",
            log,
            ending.interrupted,
        )
