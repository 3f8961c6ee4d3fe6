"""Django settings. What a user sets is in `.fairway/config.toml`."""

import os
from pathlib import Path

from tasks.store.location import default_database

BASE_DIR = Path(__file__).resolve().parent.parent

DEBUG = False
# Nothing is signed: there are no logins, and no forms that write.
SECRET_KEY = os.urandom(32).hex()

# Every CLI call loads these, so each must be cheap to import.
INSTALLED_APPS = ["tasks", "notifications", "recipes", "cli"]

DATABASES = {"default": default_database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

USE_I18N = False
USE_TZ = True
# Any name here would replace the process's own zone, in which users type and read times.
TIME_ZONE = None

LOGGING_CONFIG = None

ROOT_URLCONF = "fairway_site.urls"
MIDDLEWARE = ["django_htmx.middleware.HtmxMiddleware"]
# The dashboard also admits the address that it listens on, and `[dashboard] allowed_hosts`.
ALLOWED_HOSTS = [".localhost", "127.0.0.1", "[::1]"]
DASHBOARD_TOKEN_VARIABLE = "FAIRWAY_DASHBOARD_TOKEN"

TEXT_TEMPLATES = {
    "dirs": [BASE_DIR / "templates" / "text"],
    "autoescape": False,
    "libraries": {"markdown_text": "recipes.templatetags.markdown_text"},
}
TEMPLATES = [
    {
        "NAME": "pages",
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates" / "pages"],
        "OPTIONS": {
            "builtins": [
                "fairway_site.dashboard.tags",
                "fairway_site.dashboard.run_tags",
                "fairway_site.dashboard.graph.tags",
            ]
        },
    },
]
