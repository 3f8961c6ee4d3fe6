import shlex
from pathlib import Path

import pytest

from tasks.core.errors import Refusal
from tasks.core.privacy import mask, refuse_private
from tests.support.stores import contents

# Put together here, so that no scanner takes this file for a leak.
BODY = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
CREDENTIALS = [
    "AKIA" + "ABCDEFGHIJ234567",
    "ghp_" + BODY,
    "github_pat_" + BODY,
    "glpat-" + BODY,
    "xoxb-" + "1234567890-" + BODY,
    "sk-" + BODY,
    "sk-ant-" + "api03-" + BODY,
    "sk_live_" + BODY,
    "AIza" + BODY[:35],
    "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + BODY,
    "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
    "-----BEGIN " + f"PRIVATE KEY-----\n{BODY}\n{BODY}",
]
PROSE = [
    "task-viewer-with-search-and-filters",
    "sk-learn-is-not-a-credential-at-all",
    "send a Bearer token",
    "Bearer authentication-is-configured-elsewhere",
    "Authorization: required for every request",
    "Authorization: src/auth/permissions_v2.py is the place",
    "Authorization: PermissionRequiredMixin does it",
    "the bearer internationalization-module-v2 thing",
    "9fceb02d0ae598e95dc970b74767f19372d61af8",
    "123e4567-e89b-12d3-a456-426614174000",
    "https://example.com:8443/path?to=a@example.com",
    "ssh://git@example.com:22/repo",
    "postgres://app:${PASSWORD}@db/shop",
    "The password is reset by email, and the transcript stays private.",
    "if password == expected",
]


@pytest.mark.parametrize("credential", CREDENTIALS)
def test_a_credential_is_masked(credential):
    assert mask(f"use ({credential}) here") == "use ([masked]) here"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://app:p@ss@db/shop", "postgres://app:[masked]@db/shop"),
        (f"curl -H 'Authorization: Bearer {BODY}'", "curl -H 'Authorization: Bearer [masked]'"),
        ("Bearer 123e4567-e89b-12d3-a456-426614174000", "Bearer [masked]"),
        ("Bearer abcdefghijklmnopqrstuvwxyz", "Bearer [masked]"),
        (f"authorization: Basic {BODY}==", "authorization: Basic [masked]"),
        (f'{{"Authorization": "{BODY}"}}', '{"Authorization": "[masked]"}'),
    ],
)
def test_only_the_value_is_masked_and_only_once(text, masked):
    assert mask(text) == mask(masked) == masked


@pytest.mark.parametrize("text", PROSE)
def test_ordinary_prose_passes_untouched(text):
    refuse_private(text, "Notes")
    assert mask(text) == text


@pytest.mark.parametrize(
    "text",
    ["RAW_PROMPT: hunter2", "transcript=hunter2", "Client_Secret = hunter2", "DB_PASSWORD=hunter2"],
)
def test_a_marker_is_refused_by_field_and_never_by_value(text):
    with pytest.raises(Refusal, match=r"^objective holds a marker") as refusal:
        refuse_private(text, "objective")
    assert "hunter2" not in refusal.value.message


def test_no_credential_reaches_the_store(fairway):
    token = CREDENTIALS[1]
    added = fairway.text("add", "--title", token, "--acceptance", token, "--tag", token)
    assert "warning: A credential in title was masked" in added.err
    fairway("update", "T-1", "--append-notes", token, "--reason", token)
    fairway("record", "handoff", "T-1", "--to", "reviewer", "--payload", token)
    fairway("record", "evidence", "T-1", "--command-text", token, "--result", "pass")
    shown = fairway.text("show", "T-1", "--json").out
    assert BODY not in shown
    assert fairway.items("search", BODY) == []
    assert BODY not in fairway.text("add", token, "--title", "x").err


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://db/shop?sslmode=require&password=§&x=1",
        "https://api.example.com/v1?access_token=§",
        "Server=db;Pwd=§;Port=1",
        "https://me@example.com:§@git.example.com/shop",
        "postgresql:/app:§@db/shop",
        "Authorization: Basic §",
        "curl -H 'Authorization: Bearer §' https://example.com",
        "PGPASSWORD=§ psql",
        "export GITHUB_TOKEN=§",
        "AWS_SECRET_ACCESS_KEY=§ MYSQL_PWD=§",
        "mysql --password=§ shop",
        "login --api-key § --verbose",
        "mysql -u app -p§ shop",
        "curl -s -u app:§ https://example.com",
        "host=db password=§ user=app",
        "next=%2Flogin%3Fpassword%3D§",
        '{"password": "§"}',
        "{'password': '§'}",
        "curl -su app:§",
        "SECRET_KEY_BASE=§",
        "postgres%3A%2F%2Fapp%3A§%40db",
        "https://app:§@registry.example.com/package@1.2.3",
        "https://example.com/?password=§",
    ],
)
def test_a_value_is_masked_for_what_stands_before_it(form):
    masked = form.replace("§", "[masked]")
    assert mask(form.replace("§", "hunter2")) == mask(masked) == masked


@pytest.mark.parametrize(
    "password", ["it's", "a#b", "a/b", "a?b", "a@b/c", "ends/", "9lives", "2024#x", "12/x", 'a"b']
)
def test_a_urls_password_may_hold_anything(password):
    command = shlex.join(["psql", f"postgresql://app:{password}@db/shop"])
    assert shlex.split(mask(command)) == ["psql", "postgresql://app:[masked]@db/shop"]


@pytest.mark.parametrize("before", ["token%3D", "a%20", r"line\n"])
def test_a_token_is_found_after_an_escape(before):
    assert mask(before + CREDENTIALS[1]) == before + "[masked]"


@pytest.mark.parametrize(
    "text",
    [
        "Use --password to set it, or --token TOKEN.",
        "Authorization: Basic authentication is off.",
        "login(user=name, password=password)",
        "token=next(words)",
        "PGPASSWORD=$PASSWORD psql, or PGPASSWORD=$(pass db), or --password=<password>",
        "Set PGPASSWORD= to clear it. PWD=/srv/shop",
        "max_tokens=4096 bypass=true",
        "Reset password: the user gets a token, by email.",
        "http://localhost:4873/@scope/package",
        "git+ssh://git@example.com:shop/app.git@v1",
        "tokens.map(token=>token.id) or f(token=0), self.token=token pad_token=model.eos_token",
        'TOKEN=${{ secrets.GH }} TOKEN=$1 PGPASSWORD="$pw" WHERE password=%s OR token=?',
        "http://localhost:{self.port}/users/a@example.com file://C:/app/@types/x",
        "postgresql://db:5432/shop?user=me@example.com",
        'docker build --secret id=npm,src=.npmrc {"token": "string"}',
        "mysql: use find . -print",
        "docker run -u 1000:1000 mysql -p 3306:3306",
    ],
)
def test_talk_of_passwords_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        (["--password", "two words", "-v"], ["--password", "[masked]", "-v"]),
        (["--password=two words"], ["--password=[masked]"]),
        (['PGPASSWORD=it\'s "so"', "psql"], ["PGPASSWORD=[masked]", "psql"]),
        (["-c", "PGPASSWORD='a b' psql"], ["-c", "PGPASSWORD=[masked] psql"]),
        (["postgres://app:it's@db"], ["postgres://app:[masked]@db"]),
        (["Authorization: Basic dTpw"], ["Authorization: Basic [masked]"]),
        (["FIRST_PASS=1"], ["FIRST_PASS=1"]),
        (["?password=it's"], ["?password=[masked]"]),
        (["--no-password", "shop"], ["--no-password", "shop"]),
    ],
)
def test_run_stores_no_secret_of_its_command(fairway, words, stored):
    fairway("add", "--title", "x")
    outcome = fairway.text("run", "T-1", "--", "true", *words)
    assert ("was masked" in outcome.err) == (words != stored)
    [row] = fairway("show", "T-1")["evidence"]
    assert shlex.split(row["command_text"]) == ["true", *stored]


@pytest.mark.parametrize("where", ["branch", "worktree"])
@pytest.mark.parametrize("secret", [CREDENTIALS[1], f"password={BODY}"])
def test_a_token_in_a_branch_or_a_worktree_is_refused_at_the_claim(
    fairway, repo, where, secret, tmp_path
):
    names = {"branch": "work", "worktree": "work", where: f"fix-{secret}"}
    repo.git("worktree", "add", "-b", names["branch"], folder := tmp_path / names["worktree"])
    fairway("-C", folder, "add", "--title", "x")

    error = fairway.refused("-C", folder, "claim", "T-1", "--as", "builder")

    assert f"The {where}" in error["message"]
    assert BODY not in str(error)
    fairway.text("-C", folder, "session", "start", "--role", "builder")
    assert fairway.refused("update", "T-1", "--branch", CREDENTIALS[1])["code"] == "invalid_name"
    assert BODY.encode() not in contents(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "db export",
        "db backup",
        "db restore",
        "import",
        "packet context T-1 --output",
        "list --config",
        "list -C",
    ],
)
def test_a_url_in_place_of_a_path_is_refused_and_masked(fairway, workspace, command):
    fairway("add", "--title", "x")
    outcome = fairway.text(*command.split(), "postgresql://app:hunter2@db/shop")
    assert outcome.status > 0
    assert "hunter2" not in outcome.out + outcome.err
    assert [path.name for path in workspace.root.iterdir()] == [".fairway"]


def test_a_recipe_is_masked_in_its_file_as_in_the_store(fairway):
    fairway("add", "--title", "x")
    fairway("record", "evidence", "T-1", "--command-text", "make", "--result", "pass")
    fairway("set-status", "T-1", "done")
    made = fairway(
        "recipe", "extract", "--task", "T-1", "--name", "x", "--input", "A_TOKEN=hunter2"
    )
    assert made["inputs"] == ["A_TOKEN=[masked]"]
    assert "hunter2" not in Path(made["path"]).read_text()


def test_a_masked_value_is_no_marker():
    refuse_private(mask("psql --password=hunter2"), "Notes")
