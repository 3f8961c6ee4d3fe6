"""The next actions that a wait can ask for."""

from django.db import models


class Action(models.TextChoices):
    DELIVER_NOTIFICATION = "deliver_notification", "Tell them"
    RECORD_DELIVERY_PROOF = "record_delivery_proof", "Record proof of delivery"
    REROUTE = "reroute", "Try again, or another way"
    MAPPING_REQUIRED = "mapping_required", "Add a role or target to the config"
    AWAIT_REVIEW = "await_review", "Wait for the review"
    NUDGE_REVIEWER = "nudge_reviewer", "Nudge the reviewer"
    ADDRESS_REVIEW = "address_review", "Address the review"
    RUN_MERGE_READY = "run_merge_ready", "Check that it can merge"
    RECORD_COMPLETION_HANDBACK = "record_completion_handback", "Hand it back"
    ACKNOWLEDGE_WAIT = "acknowledge_wait", "Acknowledge it once it is over"
    TAKE_OVER_CLAIM = "take_over_claim", "Take it over, or release it"
    RECORD_CHECKPOINT = "record_checkpoint", "Say where it stands"
    REVIEW_MEMORY = "review_memory", "Review the memory"
    ANSWER_QUESTION = "answer_question", "Answer it"
    UNBLOCK = "unblock", "Unblock it, or say what it waits for"
    MERGE = "merge", "Merge it"
    RESOLVE_CONFLICT = "resolve_conflict", "Resolve the conflict"
    CLOSE_TASK = "close_task", "Close it"
    ASSIGN = "assign", "Give it to somebody"
    RELINK = "relink", "Decide whether it goes on"
    RESCHEDULE = "reschedule", "Finish it, or give it a new date"
    ANSWER_PROMPT = "answer_prompt", "Answer its prompt"
    NONE = "none", "Nothing to do"
