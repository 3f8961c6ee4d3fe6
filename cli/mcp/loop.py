"""The tools of the agent's loop. Their arguments are named as their commands' are."""

import re
from datetime import timedelta
from typing import cast

from msgspec import structs

from cli.command import recording_verdicts
from cli.mcp.records import FactId
from cli.mcp.tools import REPLY_LIMIT, Arguments, Call, OneTask, json_reply, text_reply, tool
from notifications.delivery.inbox import ask_and_hear
from recipes.library.using import add_from_recipe
from recipes.loop.next import next_step
from recipes.loop.review import reading_brief, review
from recipes.loop.submit import submitted_text
from tasks.actions.edit import Definition, add_task
from tasks.actions.questions import answer
from tasks.actions.split import split_task
from tasks.actions.submit import submit
from tasks.core.errors import Refusal, suggest
from tasks.core.names import COORDINATOR, check_name
from tasks.git import cached
from tasks.models.facts import Verdict
from tasks.records.reviews import Comment

# Some clients give up on a call after a minute.
PATIENCE = timedelta(seconds=45)


class Next(Arguments):
    wait: bool = False
    here: bool = False


@tool(Next, writes=True)
def fairway_next(call: Call, given: Next) -> str:
    """Start here: get the one thing to do now. Where a reply says `fairway X`, call fairway_X."""
    wait = PATIENCE if given.wait else None
    step = call.once_sent.enter_context(
        next_step(call.actor, wait=wait, here=given.here, may_run=call.may_run)
    )
    # Its text has all that its lists have.
    text = text_reply(step.text, suggest("task-detail", step.task_id), room=REPLY_LIMIT * 4 // 5)
    return json_reply("next", structs.replace(step, text=text, items=[], findings=[]))


class Submit(Arguments):
    id: str = ""
    summary: str = ""
    no_change: bool = False


@tool(Submit, writes=True)
def fairway_submit(call: Call, given: Submit) -> str:
    """Check committed work, and ask for review."""
    result = submit(
        call.actor, given.id, summary=given.summary, no_change=given.no_change, may_run=call.may_run
    )
    if not result.ok:
        raise Refusal("not_submitted", submitted_text(call.actor, result))
    return text_reply(submitted_text(call.actor, result), suggest("merge-ready", result.task_id))


class Review(OneTask):
    verdict: Verdict | None = None
    message: str = ""
    at: tuple[str, ...] = ()
    commit: str = ""
    domain: str = ""
    all: bool = False


@tool(Review, writes=True)
def fairway_review(call: Call, given: Review) -> str:
    """Read a change, or give a `verdict`. Each `at` is "path:line comment"."""
    if given.verdict:
        comments = [*map(_comment, given.at)]
        options = {"message": given.message, "commit": given.commit, "domain": given.domain}
        with cached(), recording_verdicts():  # The reply and the record share git's answers.
            return review(call.actor, given.id, given.verdict, comments=comments, **options).text
    if given.message or given.at or given.commit:
        raise Refusal("usage", "message, at and commit go with a verdict.")
    brief = reading_brief(call.actor, given.id, domain=given.domain, whole=given.all)
    return text_reply(call.once_sent.enter_context(brief).text, suggest("review", given.id))


def _comment(typed: str) -> Comment:
    found = re.fullmatch(r"(?s)(.+?:\d+(?:-\d+)?):?\s+(.*)", typed)
    return Comment(found[1], found[2]) if found else Comment(typed, "")


class Ask(OneTask):
    question: str
    options: tuple[str, ...] = ()
    to: str = COORDINATOR


@tool(Ask, writes=True)
def fairway_ask(call: Call, given: Ask) -> str:
    """Ask for a decision. fairway_next brings it."""
    rows = ask_and_hear(
        call.actor, given.id, given.question, to=given.to, options=given.options, wait=None
    )
    first = next(rows)
    call.once_sent.callback(list, rows)
    return json_reply("question", first)


class Answer(Arguments):
    question_id: FactId
    text: str = ""
    withdraw: bool = False


@tool(Answer, writes=True)
def fairway_answer(call: Call, given: Answer) -> str:
    """Answer a question."""
    return json_reply(
        "question", answer(call.actor, given.question_id, given.text, withdraw=given.withdraw)
    )


class Add(Arguments):
    """A new task. It has no `checks`: those are commands, which this server must not be handed."""

    title: str = ""
    notes: str = ""
    role: str = ""
    priority: int = 2
    parent: str = ""
    dependencies: tuple[str, ...] = ()
    acceptance: tuple[str, ...] = ()
    target_paths: tuple[str, ...] = ()
    must_not_touch: tuple[str, ...] = ()
    split_from: str = ""
    recipe: str = ""  # a name, and never a path
    fields: tuple[str, ...] = ()


@tool(Add, writes=True)
def fairway_add(call: Call, given: Add) -> str:
    """Add a task. A `recipe` takes `fields` as k=v."""
    values = structs.asdict(given)
    source, recipe, fields = map(values.pop, ("split_from", "recipe", "fields"))
    definition = cast(Definition, values)
    if (recipe and source) or (fields and not recipe):
        raise Refusal("usage", "`fields` needs `recipe`, which does not go with `split_from`.")
    if recipe:
        if not given.title:
            del definition["title"]
        name = check_name(recipe, "recipe name")
        return json_reply("task", add_from_recipe(call.actor, name, fields, definition))
    if source:
        return json_reply("task", split_task(call.actor, source, definition))
    return json_reply("task", add_task(call.actor, definition))
