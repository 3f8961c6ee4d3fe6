import html
import re

import pytest
from django.test import Client

from tests.fairway_site.serving import serve
from tests.support.proof import shop

__all__ = ["serve", "shop"]


@pytest.fixture
def read(workspace):
    """The words of a page's content, rendered in this process."""

    def read(path, status=200):
        response = Client().get(path)
        assert response.status_code == status
        content = response.text.partition("<main")[2].partition(">")[2]
        content = re.sub("</?(b|bdi|code|time|a)( [^>]*)?>", "", content)
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", content)).split())

    return read
