"""Every setting. docs/settings.md lists those that a deployment can choose."""

import ssl
from pathlib import Path
from urllib.parse import urlsplit

from csp.constants import NONE, SELF

from controlplane.environment import Environment

env = Environment()

_PACKAGE = Path(__file__).parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

SECRET_KEY: str = env.key("TOWPATH_SECRET_KEY")
TOWPATH_URL: str = env.origin("TOWPATH_URL", "http://localhost:8000")
TOWPATH_ENCRYPTION_KEYS: list[str] = env.keys("TOWPATH_ENCRYPTION_KEYS")
TOWPATH_DEMO: bool = env.bool("TOWPATH_DEMO", False)
TOWPATH_HEARTBEAT_URL: str = env.url("TOWPATH_HEARTBEAT_URL", "")
TOWPATH_PROXIES: int = env.int("TOWPATH_PROXIES", 0)
TOWPATH_AUDIT_HEADS: list[str] = env.destinations("TOWPATH_AUDIT_HEADS")
TOWPATH_AUDIT_STREAMS: list[str] = env.destinations("TOWPATH_AUDIT_STREAMS")
TOWPATH_RATES = {
    "person": env.int("TOWPATH_RATE_PERSON", 1200),
    "token": env.int("TOWPATH_RATE_TOKEN", 3000),
    "reports": env.int("TOWPATH_RATE_REPORTS", 30_000),
    "outsider": env.int("TOWPATH_RATE_OUTSIDER", 600),
}
TOWPATH_SIGN_IN_PATHS = ("/account/",)
DATA_UPLOAD_MAX_MEMORY_SIZE = env.int("TOWPATH_MAX_REQUEST_BYTES", 2_621_440, least=65_536)
FILE_UPLOAD_MAX_MEMORY_SIZE = DATA_UPLOAD_MAX_MEMORY_SIZE

# How the lower layers reach the higher ones without importing them.
TOWPATH_APPROVAL_SUBJECTS = {
    "backfill": "consumers.reprocessing.approval.PlanSubject",
    "reset": "consumers.reprocessing.approval.PlanSubject",
    "revision": "consumers.registry.approval.RevisionSubject",
    "replay": "dlq.replay.approval.ReplaySubject",
}
TOWPATH_TEAM_OF_CONSUMER = "consumers.registers.team_of"
TOWPATH_REGISTER_FACTS = {
    "backfill": "consumers.registers.backfills",
    "pause": "consumers.registers.pauses",
    "replay": "dlq.replay.register.replays",
    "reset": "consumers.registers.resets",
}
TOWPATH_UNDER_WAY = ["consumers.registers.under_way", "dlq.replay.register.under_way"]
TOWPATH_JOB_RUNNERS = {
    "audit-check": "controlplane.audit.checking.run_job",
    "action": "dlq.actions.running.run_job",
    "backfill": "consumers.reprocessing.backfilling.run_job",
    "replay-holding": "dlq.replay.holding.run_job",
    "reset": "consumers.reprocessing.resetting.run_job",
    "notify": "controlplane.alerts.deliveries.run_job",
    "publish": "consumers.control.run_job",
    "replay": "dlq.replay.steps.run_job",
}
# What a dead worker costs a job, where that is not a minute.
TOWPATH_JOB_LEASE_SECONDS = {"replay": 12}
TOWPATH_WATCHER_DUTIES = [
    "controlplane.clusters.survey.Survey",
    "controlplane.clusters.topic_survey.TopicSurvey",
    "controlplane.clusters.acl_survey.AclSurvey",
    "consumers.control.Reconciler",
    "consumers.lag.sampling.Sampler",
    "consumers.lag.census.Census",
    "consumers.diagnosis.learning.Learner",
    "consumers.monitor.Monitor",
    "consumers.pauses.timer.Timer",
    "dlq.ingest.duty.Ingest",
    "dlq.originals.duty.Originals",
    "dlq.blocking.fetching.Fetcher",
    "dlq.privacy.rebuilding.Rebuilder",
    "dlq.privacy.rebuilding.SchemaFetcher",
]
TOWPATH_REPORT_READERS = [
    "dlq.replay.outcomes.record_outcomes",
    "consumers.reprocessing.backfilling.keep_counts",
]
TOWPATH_COLLECTORS = [
    "controlplane.clusters.metrics.collect",
    "controlplane.alerts.metrics.collect",
    "consumers.metrics.collect",
]
TOWPATH_URL_MODULES = [
    "consumers.urls",
    "consumers.reprocessing.urls",
    "dlq.urls",
    "controlplane.accounts.urls",
    "controlplane.alerts.urls",
    "controlplane.approvals.urls",
    "controlplane.audit.urls",
    "controlplane.clusters.urls",
]
TOWPATH_SUBSECTIONS = {"backfills": "replays", "resets": "replays"}
TOWPATH_NAVIGATION = [
    ("Consumers", "home"),
    ("Alerts", "alerts"),
    ("Unowned", "groups"),
    ("Dead letters", "dead-letters"),
    ("Replays", "replays"),
    ("Pauses", "pauses"),
    ("Approvals", "approvals"),
    ("History", "history"),
    ("Clusters", "clusters"),
    ("People", "people"),
]

INSTALLED_APPS = [
    "dlq",
    "consumers",
    "controlplane",
    "controlplane.accounts",
    "controlplane.alerts",
    "controlplane.approvals",
    "controlplane.audit",
    "controlplane.clusters",
    "controlplane.idempotency",
    "controlplane.jobs",
    "controlplane.keys",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "drf_standardized_errors",
    "pgtrigger",
    "rest_framework",
    "template_partials",
]
MIDDLEWARE = [
    "controlplane.probes.answer_probes",
    "controlplane.requests.identify",
    "controlplane.serving.access_log.log_requests",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "controlplane.audit.middleware.Audit",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "controlplane.serving.limits.enforce",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "controlplane.pages.keep_private",
]
ROOT_URLCONF = "controlplane.urls"
WSGI_APPLICATION = "controlplane.wsgi.application"

DATABASES = {"default": {**env.database(), "CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# The cache counts failed sign-ins, so every web process must see the same one.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        # Past this size, live counts would be dropped too. Django's 300 is easy to reach.
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
TIME_ZONE = "UTC"
USE_I18N = False

_url = urlsplit(TOWPATH_URL)
_LOOPBACK = ["localhost", "127.0.0.1"]
ALLOWED_HOSTS = _LOOPBACK if _url.hostname in _LOOPBACK else [_url.hostname or ""]
CSRF_TRUSTED_ORIGINS = [f"{_url.scheme}://{_url.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _url.scheme == "https"
SESSION_COOKIE_NAME = "towpath_session"
CSRF_COOKIE_NAME = "towpath_csrf"
if _url.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_SSL_HOST = _url.netloc
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
    # Browsers preload only whole domains, which is for the domain's owner to ask.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
        "object-src": [NONE],
    }
}

TOWPATH_PASSWORD_SIGN_IN: bool = env.bool("TOWPATH_PASSWORD_SIGN_IN", True)
TOWPATH_OIDC_ISSUER: str = env.url("TOWPATH_OIDC_ISSUER", "").rstrip("/")
TOWPATH_OIDC_CLIENT_ID: str = env.str("TOWPATH_OIDC_CLIENT_ID", "")
TOWPATH_OIDC_CLIENT_SECRET: str = env.str("TOWPATH_OIDC_CLIENT_SECRET", "")
TOWPATH_OIDC_NAME: str = env.str("TOWPATH_OIDC_NAME", "single sign-on")
TOWPATH_OIDC_SCOPES: str = env.str("TOWPATH_OIDC_SCOPES", "openid profile email")
TOWPATH_OIDC_GROUPS_CLAIM: str = env.str("TOWPATH_OIDC_GROUPS_CLAIM", "groups")
TOWPATH_OIDC_SESSION_HOURS: int = env.int("TOWPATH_OIDC_SESSION_HOURS", 12)
TOWPATH_OIDC_TOKEN_DAYS: int = env.int("TOWPATH_OIDC_TOKEN_DAYS", 30)
AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["controlplane.accounts.sign_in.Backend"]
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ACCOUNT_ADAPTER = "controlplane.accounts.sign_in.Adapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_FORMS = {"change_password": "controlplane.accounts.forms.PasswordForm"}
ACCOUNT_RATE_LIMITS = {"login": None, "login_failed": "20/5m/ip,5/5m/key"}
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*"]
ACCOUNT_USER_MODEL_EMAIL_FIELD = None
SOCIALACCOUNT_ADAPTER = "controlplane.accounts.oidc.Adapter"
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "consumers.registry.tags",
                "controlplane.components",
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "dlq.replay.tags",
                "template_partials.templatetags.partials",
            ],
            "context_processors": [
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "django.template.context_processors.request",
                "controlplane.navigation.frame",
            ],
        },
    }
]
FORM_RENDERER = "controlplane.forms.Renderer"
# An uploaded configuration file may hold secrets, so it must never be spooled to disk.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "controlplane.accounts.authentication.PersonalToken",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["controlplane.parsing.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "controlplane.paging.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "controlplane.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "drf_standardized_errors.handler.exception_handler",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
DRF_STANDARDIZED_ERRORS = {"EXCEPTION_HANDLER_CLASS": "controlplane.errors.ApiErrorHandler"}
SPECTACULAR_SETTINGS = {
    "TITLE": "Towpath",
    "DESCRIPTION": "A control plane for Kafka consumers.",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "GET_LIB_DOC_EXCLUDES": "controlplane.api.plumbing",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "controlplane.openapi.describe_errors",
    ],
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "ENUM_NAME_OVERRIDES": {
        "Environment": "controlplane.clusters.models.Cluster.Environment",
        "TeamRole": "controlplane.accounts.models.Role",
        "MappedRole": "controlplane.accounts.api.MAPPED_ROLES",
        "ActionState": "dlq.models.Action.State",
        "ActionVerb": "dlq.models.Action.Verb",
        "BulkVerb": "dlq.actions.api.BULK_VERBS",
        "PreviewedVerb": "dlq.actions.api.PREVIEWED_VERBS",
        "ConsentState": "controlplane.approvals.models.Consent.State",
        "ApprovalState": "controlplane.approvals.models.Approval.State",
        "DeadLetterState": "dlq.models.DeadLetter.State",
        "ReplayState": "dlq.models.Replay.State",
    },
}

CELERY_BROKER_URL = env.url("CELERY_BROKER_URL", schemes=("redis", "rediss", "memory"))
if CELERY_BROKER_URL.startswith("rediss:"):  # Celery alone would accept any certificate.
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# Workers wait for Valkey for ever, but a request does not: the sweep makes up for a lost message.
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 1, "max_retries": 0}
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BEAT_SCHEDULE = {
    "sweep": {"task": "controlplane.jobs.tasks.sweep", "schedule": 5, "options": {"expires": 5}},
    "judge": {"task": "controlplane.alerts.tasks.judge", "schedule": 10, "options": {"expires": 9}},
    "heartbeat": {
        "task": "controlplane.alerts.tasks.heartbeat",
        "schedule": 60,
        "options": {"expires": 30},
    },
    "expire": {
        "task": "controlplane.approvals.tasks.expire",
        "schedule": 15,
        "options": {"expires": 15},
    },
    "audit-head": {
        "task": "controlplane.audit.tasks.publish",
        "schedule": 60,
        "options": {"expires": 60},
    },
    "audit-stream": {
        "task": "controlplane.audit.tasks.stream",
        "schedule": 5,
        "options": {"expires": 5},
    },
    "receipts": {
        "task": "controlplane.idempotency.tasks.forget",
        "schedule": 600,
        "options": {"expires": 600},
    },
    "newcomers": {"task": "dlq.tasks.ask_newcomers", "schedule": 10, "options": {"expires": 10}},
    "purge": {"task": "dlq.tasks.purge", "schedule": 60, "options": {"expires": 60}},
    "prune": {"task": "consumers.tasks.prune", "schedule": 600, "options": {"expires": 600}},
}

LOGGING_CONFIG = "controlplane.serving.logs.configure"
LOGGING = {
    "format": env.choice("TOWPATH_LOG_FORMAT", ("json", "plain"), "json"),
    "level": env.choice("TOWPATH_LOG_LEVEL", ("debug", "info", "warning", "error"), "info"),
}
