"""`{% load markdown_text %}` gives the functions of `recipes.markdown` as filters."""

from django.template import Library

from recipes import markdown

register = Library()

register.filter(markdown.inline)
register.filter(markdown.block)
register.filter(markdown.fenced)
register.simple_tag(markdown.shortened)
register.filter(markdown.bullet)
register.filter(markdown.bullets)
register.filter(markdown.hanging)
register.filter(markdown.quoted)
register.filter(markdown.added)
register.filter(markdown.code)
register.filter(markdown.code_block)
register.filter(markdown.code_bullets)
register.filter(markdown.utc)
register.filter(markdown.abridged)
