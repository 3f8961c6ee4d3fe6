"""The checks of `fairway doctor`. Each says how to fix what it finds, and none changes anything."""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from django.db import Error

from cli.output import as_refusal
from cli.setup.clients import CLIENTS, clients_set_up_in
from cli.setup.repository import checkout_of, ignored_among, rewrites, to_copy
from notifications.delivery.notifiers import obstacle
from notifications.delivery.transports import TransportError, tmux
from notifications.trackers.github.following import repository_of
from notifications.trackers.memo import load_memo
from notifications.trackers.sync import age_text
from notifications.waits.detail import list_review_waits
from notifications.waits.structs import Action
from tasks import git
from tasks.core.errors import Refusal, suggest
from tasks.core.git_process import GitError
from tasks.core.structs import Check, Outcome
from tasks.models.trackers import Service
from tasks.records.trackers import configured_services
from tasks.store.check import check_store
from tasks.store.connection import connect
from tasks.store.location import STORE
from tasks.store.sqlite import has_wal_reset_bug
from tasks.workspace.config import ChecksPolicy, Config, NotifierMode, TargetType
from tasks.workspace.config_file import older_keys, settings_in
from tasks.workspace.current import Workspace, is_postgres

OLDEST_GIT = (2, 39)  # for `git merge-tree --stdin`

_TMUX_FIXES = {
    "tmux_missing": "Install tmux.",
    "ps_missing": "Install ps, which Debian has in procps.",
    "pane_not_found": "Start the agent there, or correct the target. `tmux list-panes -a` has all.",
    "pane_runs_shell": "Start the agent in that pane. A script that starts it must `exec` it.",
}


def examine(workspace: Workspace) -> Iterator[Check]:
    try:
        config, unknown = workspace.config_file
    except Refusal as refusal:
        yield Check("config", False, refusal.message, refusal.hint)
        return
    unused = f", with keys that are not used: {', '.join(unknown)}" if unknown else ""
    advice = dict(_config_advice(workspace, config))
    if fault := workspace.reading.fault:
        yield Check("config", False, fault, suggest("config", "validate"))
    else:
        yield _advised("config", f"{workspace.config_path}{unused}", advice)
    try:
        yield from _check_store(workspace)
    except (Refusal, Error) as error:
        failure = as_refusal(error)
        fix = suggest("db", "check") if failure.hint == suggest("doctor") else failure.hint
        yield Check("store", False, failure.message, fix)
    yield _check_git(workspace, config)
    yield from _check_clients(workspace)
    yield from _check_targets(config)
    yield from _check_notifiers(config)
    yield from (_check_tracker(config, service) for service in configured_services())


def _advised(name: str, detail: str, advice: dict[str, str]) -> Check:
    """Return a check that holds, and warns if there is advice, which maps a text to its fix."""
    fix = next(filter(None, advice.values()), "")
    outcome = Outcome.WARN if advice else Outcome.PASS
    return Check(name, True, ". ".join([detail, *advice]), fix, outcome)


def _config_advice(workspace: Workspace, config: Config) -> Iterator[tuple[str, str]]:
    if workspace.has_config and not workspace.config_path.exists():
        yield "It is missing, and its last settings still hold", suggest("init")
    if uncommitted := workspace.uncommitted_rules:
        yield uncommitted.detail[0].upper() + uncommitted.detail[1:], uncommitted.command
    written = workspace.config_place.written()
    if written and written.parsed and (older := older_keys(settings_in(written.source.text))):
        yield f"It has keys of an older release: {', '.join(older)}", suggest("config", "upgrade")
    if not config.checks and config.gates.checks == ChecksPolicy.REQUIRED:
        advice = 'Add [[checks]], or checks = "none" under [gates], and commit that'
        yield f"It has no checks, so no change can be done. {advice}", ""


def _check_store(workspace: Workspace) -> Iterator[Check]:
    connect(workspace)
    report = check_store()
    yield from (check for check in report.checks if not check.ok)
    if not report.ok:
        return
    older = ", which the next command will upgrade" if report.needs_upgrade else ""
    risks = {} if is_postgres(report.store) else dict(_sqlite_risks(workspace, Path(report.store)))
    yield _advised("store", report.store + older, risks)
    waits = [] if older else list_review_waits(blocking=True, limit=0).items
    for domain in sorted({w.domain for w in waits if w.action == Action.MAPPING_REQUIRED}):
        yield Check(
            f"domain {domain}",
            False,
            f"reviews wait on it, and the config does not know it. Add to {workspace.config_path}:",
            f'[[roles]] with name = "{domain}", or a committed alias under [review_domain_aliases]',
        )


def _sqlite_risks(workspace: Workspace, store: Path) -> Iterator[tuple[str, str]]:
    if store == workspace.home / STORE and workspace.safe_folder != workspace.home:
        yield "`git clean` can delete it and its backups", suggest("db", "move")
    elif git.is_in_a_checkout(store.resolve().parent):
        yield "`git clean` can delete it, so keep it outside the checkout", ""
    if has_wal_reset_bug(sqlite3.sqlite_version_info):
        yield (
            f"SQLite {sqlite3.sqlite_version} has the WAL-reset bug, which in rare cases damages a "
            "store that several processes write. Keep backups, or install Fairway on a Python "
            "with SQLite 3.51.3 or later",
            "",
        )


def _check_git(workspace: Workspace, config: Config) -> Check:
    try:
        version = git.git("version", cwd=workspace.worktree).strip()
        heads = git.git(
            "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/", cwd=workspace.worktree
        )
    except GitError as error:
        if error.code == "no_git":
            detail = "not in use, so there are no lanes, scope checks or conflicts"
            return Check("git", True, detail)
        return Check("git", False, error.message, error.hint)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        return Check("git", False, version, "Install git {}.{} or later.".format(*OLDEST_GIT))
    if heads and config.fairway.main_branch not in heads.split():
        detail = f"there is no branch {config.fairway.main_branch}"
        fix = f"Set [fairway] main_branch in {workspace.config_path}, and commit that."
        return Check("git", False, detail, fix)
    if git.is_shallow():
        detail = f"{version}. The clone is shallow, so it may not show where a branch began"
        return Check("git", True, detail, git.FETCH_ALL_HISTORY, Outcome.WARN)
    return Check("git", True, version)


def _check_clients(workspace: Workspace) -> Iterator[Check]:
    """Check each client's settings. Its trust in the hooks is kept elsewhere, so is not seen."""
    root = checkout_of(workspace)
    for name in clients_set_up_in(root):
        try:
            files = rewrites(workspace, [name], wanted=True)
        except Refusal as refusal:
            yield Check(name, False, refusal.message)
            continue
        names = [file.name for file in files]
        if outdated := [file.name for file in files if file.change != "unchanged"]:
            detail = f"something is missing or out of date in {', '.join(outdated)}"
            yield Check(name, False, detail, suggest("setup", name))
        elif not shutil.which("fairway"):
            detail = "its hooks run `fairway`, which is not on the PATH"
            yield Check(name, False, detail, "pipx ensurepath")
        else:
            trust = f"its settings are in place. You must still {CLIENTS[name].trust}"
            yield _advised(name, trust, dict.fromkeys(_client_advice(workspace, name, names), ""))


def _client_advice(workspace: Workspace, client: str, names: list[str]) -> Iterator[str]:
    root = checkout_of(workspace)
    if workspace.git_dir and git.git(
        "status", "--porcelain", "--ignore-submodules", "--", *names, cwd=root
    ):
        yield f"Worktrees lack them until these are committed: {', '.join(names)}"
    if advice := to_copy(workspace, ignored_among(workspace, names)):
        yield advice
    settings = (root / CLIENTS[client].hooks_file).read_bytes()
    if re.search(rb'"disableAllHooks"\s*:\s*true', settings):
        yield "disableAllHooks turns its hooks off"


def _check_targets(config: Config) -> Iterator[Check]:
    for target in config.provider_targets:
        name = f"target {target.domain}"
        if target.type == TargetType.TMUX:
            try:
                yield Check(name, True, f"{target.target} is pane {tmux.find_pane(target.target)}")
            except TransportError as error:
                fix = _TMUX_FIXES.get(str(error), "Restart the agent in that pane.")
                yield Check(name, False, f"{target.target}: {error}", fix)
        elif target.type == TargetType.WEBHOOK and (notifier := config.notifier(target.target)):
            cause = obstacle(notifier, target.domain)
            fix = f'Give {notifier.name} mode = "send", and domains that include {target.domain}.'
            yield Check(name, not cause, cause or f"goes through {notifier.name}", cause and fix)


def _check_notifiers(config: Config) -> Iterator[Check]:
    for notifier in config.external_notifiers:
        if notifier.mode == NotifierMode.SEND:
            names = filter(None, [notifier.target_env, notifier.token_env, notifier.secret_env])
            unset = [name for name in names if not os.environ.get(name, "").strip()]
            detail = f"not set: {', '.join(unset)}" if unset else "its variables are set"
            fix = "; ".join(f"export {name}=..." for name in unset)
            yield Check(f"notifier {notifier.name}", not unset, detail, fix)


def _check_tracker(config: Config, service: Service) -> Check:
    """Report how the last sync in this clone went, without using the network."""
    variable, memo = getattr(config, service).token_env, load_memo(service)
    github = config.github if service == Service.GITHUB else None
    try:
        repository = repository_of(github) if github else ""
    except Refusal as refusal:
        return Check(service, False, refusal.message.rstrip("."))
    if not os.environ.get(variable, "").strip():
        return Check(service, False, f"{variable} is not set", f"export {variable}=...")
    age = age_text(memo.read_at).rstrip(".")
    if memo.failure:
        return Check(service, False, f"{memo.failure} {age}", suggest("sync"))
    if not memo.read_at:
        return Check(service, True, f"{variable} is set. {age}", suggest("sync"), Outcome.UNKNOWN)
    advice = {}
    if github and not github.reviewers:
        until = "a committed [github.reviewers] maps its author to a domain"
        advice[f"No review there counts until {until}"] = ""
    return _advised(service, f"{repository}. {age}" if github else age, advice)
