"""`/attention`: the number in each page's title, for a hidden tab, which loads no page."""

from django.http import HttpRequest, HttpResponse

from fairway_site.dashboard.access import plain
from fairway_site.dashboard.page import explained
from tasks.records.attention import count_calls_for_a_person


@explained
def attention(request: HttpRequest) -> HttpResponse:
    return plain(str(count_calls_for_a_person()), 200)
