"""Questions about a task, and their answers."""

from django.db import models

from tasks.core.names import NAME_LENGTH
from tasks.models.base import Fact


class Question(Fact):
    event_kind = "question.asked"
    searched = ("text",)

    to = models.CharField(max_length=NAME_LENGTH)
    text = models.TextField()
    options = models.JSONField(default=list)

    @property
    def event_subject(self) -> str:
        return self.to


class Answer(Fact):
    event_kind = "question.closed"
    searched = ("text",)

    question = models.OneToOneField(Question, models.PROTECT, related_name="answer")
    text = models.TextField(blank=True)  # for a withdrawal, why
    withdrawn = models.BooleanField(default=False)

    @property
    def event_subject(self) -> str:
        return "withdrawn" if self.withdrawn else "answered"
