"""Secrets in common shapes, made up from a seed so that no file holds one."""

import base64
import string
import uuid
from typing import NamedTuple

ALNUM, HEX = string.ascii_letters + string.digits, "0123456789abcdef"
UPPER, URL_SAFE = string.ascii_uppercase + "234567", ALNUM + "-_"


class Secret(NamedTuple):
    shape: str
    code: str  # whole lines
    core: str  # the part that chance made

    def shows_in(self, text):
        """Ten characters in a row count as a leak."""
        parts = (line[at : at + 10] for line in self.core.split() for at in range(len(line) - 9))
        return any(part in text for part in parts)


def made_up_secrets(rng):
    def some(count, letters=ALNUM):
        return "".join(rng.choices(letters, k=count))

    def encoded(count):
        return base64.b64encode(rng.randbytes(count)).decode()

    def key(kind, gap="\n"):
        text = encoded(608)
        core = "\n".join(text[at : at + 64] for at in range(0, len(text), 64))
        lines = [f"-----BEGIN {kind}-----", "{}", f"-----END {kind}-----"]
        return gap.join(lines), core, gap

    # Known by the value alone, so they are given to a name that says nothing.
    tokens = {
        "AWS key id": ("AKIA{}", some(16, UPPER)),
        "GitHub": ("ghp_{}", some(36)),
        "GitHub, fine-grained": ("github_pat_11{}", f"{some(20)}_{some(59)}"),
        "GitLab": ("glpat-{}", some(20, URL_SAFE)),
        "Slack": ("xoxb-{}", f"{some(12, string.digits)}-{some(13, string.digits)}-{some(24)}"),
        "Slack hook": ("https://hooks.slack.com/services/{}", f"T{some(8, UPPER)}/{some(24)}"),
        "Stripe": ("sk_live_{}", some(24)),
        "OpenAI": ("sk-proj-{}", some(100, URL_SAFE)),
        "Anthropic": ("sk-ant-api03-{}", some(93, URL_SAFE)),
        "Google": ("AIza{}", some(35, URL_SAFE)),
        "Google OAuth": ("ya29.{}", some(80, URL_SAFE)),
        "Hugging Face": ("hf_{}", some(34, string.ascii_letters)),
        "npm": ("npm_{}", some(36)),
        "PyPI": ("pypi-AgEIcHlwaS5vcmc{}", some(70, URL_SAFE)),
        "SendGrid": ("SG.{}", f"{some(22, URL_SAFE)}.{some(43, URL_SAFE)}"),
        "Twilio": ("SK{}", some(32, HEX)),
        "Mailchimp": ("{}-us14", some(32, HEX)),
        "Shopify": ("shpat_{}", some(32, HEX)),
        "DigitalOcean": ("dop_v1_{}", some(64, HEX)),
        "Telegram": ("1234509876:AA{}", some(33, URL_SAFE)),
        "age": ("AGE-SECRET-KEY-1{}", some(58, UPPER)),
        "JWT": ("eyJhbGciOiJIUzI1NiJ9.eyJ{}", f"{some(40, URL_SAFE)}.{some(43, URL_SAFE)}"),
        "database URL": ("postgres://app:{}@db.internal:5432/shop", some(14)),
        "URL with no user": ("redis://:{}@cache:6379/0", some(12, string.ascii_lowercase)),
        "Azure": ("AccountName=shop;AccountKey={};EndpointSuffix=core.windows.net", encoded(64)),
    }
    named = {
        "AWS secret": ('aws_secret_access_key = "{}"', encoded(30)),
        "hex key": ("API_KEY: str = '{}'", some(32, HEX)),
        "UUID key": (
            'settings = {{"heroku_token": "{}"}}',
            str(uuid.UUID(int=rng.getrandbits(128))),
        ),
        "Django": ('SECRET_KEY = "django-insecure-{}"', some(50, ALNUM.lower() + "!@#%^&(-_=+)")),
        "header": ('headers = {{"Authorization": "Bearer {}"}}', some(40, HEX)),
        "default": ('token = os.getenv("SHOP_TOKEN", "{}")', some(24, HEX)),
        "shell": ("export SHOP_API_KEY={}", some(40, HEX)),
        "query": ('url = "https://maps.internal/v1?key={}&q=a"', some(32, HEX)),
        "password": ('connect(user="ann", password="{}")', f"Winter{some(4, string.digits)}!"),
        "next line": ('client_secret = (\n    "{}"\n)', some(32, HEX)),
    }
    shapes = {name: (f'setting = "{form}"', core) for name, (form, core) in tokens.items()} | named
    secrets = [
        Secret(name, form.format(core) + "\n", core) for name, (form, core) in shapes.items()
    ]
    for name, (form, core, gap) in {
        "RSA": key("RSA PRIVATE KEY"),
        "OpenSSH": key("OPENSSH PRIVATE KEY"),
        "PEM in one line": key("PRIVATE KEY", "\\n"),
    }.items():
        text = form.format(core.replace("\n", gap))
        secrets.append(Secret(name, f'setting = """{text}"""\n', core))
    return secrets
