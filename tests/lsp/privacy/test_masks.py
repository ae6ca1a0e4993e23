"""What is a secret by its shape, and what is ordinary code."""

import random
import re
import sysconfig
from pathlib import Path

import pytest

from foretype_lsp.privacy import masks
from foretype_lsp.privacy.masks import masked
from support.cases import Model, complete
from support.limits import run_capped
from support.made_up_secrets import made_up_secrets

SECRETS = made_up_secrets(random.Random(0))
HEX, CHOSEN = "9f3c1be07a5d48e2b6c0d1f4a7e8b923", "Winter2024!x"
DENSE = "q7ZxK2mVb9TfR4wLc8NhJ3pD"  # a secret under any name


def test_every_shape_is_masked_whatever_chance_gives():
    for seed in range(40):
        for secret in made_up_secrets(random.Random(seed)):
            text = masked(f"import os\n{secret.code}main()\n")
            assert not secret.shows_in(text), (seed, secret.shape)
            assert len(text) == len(secret.code) + 17
            assert text.startswith("import os\n") and text.endswith("\nmain()\n")


@pytest.mark.parametrize(
    "line",
    [
        'api_key = os.environ["SHOP_API_KEY_V2"]',
        'token = "IDENTIFIER"',
        "def sign(secret: Ed25519PrivateKey, password=b64password):",
        "docker run -u 1000:1000 -p 8080:8080 image",
        'password = form.cleaned_data["password2"]',
        'SECRET_HEADER = "X-Amz-Security-Token"',
        'key = "user_profile_settings_v2"',
        "secret = derive_x25519_shared_key(peer)",
        'url = f"postgres://{user}:{password}@{host}/shop"',
        'url = "http://localhost:8080/users/@me"',
        "# see commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        'if line == "-----BEGIN RSA PRIVATE KEY-----":',
        'LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"',
        "func ParsePKCS8PrivateKeyFromPEMWithRSA256(der []byte) error {",
        *(f'password = "{it}"' for it in ("${DB_PASS_1}", "abc123...", "%s_pass1", "/run/pw1")),
        *(f'secret = "{it}"' for it in ("name!r", "rows[12]", "12345678", "ab1234", "a{b}c1")),
        *("password = settings.db2_password", "password = mine*other"),
        *(f'secret = "with_{it}"' for it in ("HS512", "RS384", "x509", "oauth2", "argon2", "md5")),
        *(f'secret = "with_{it}"' for it in ("pbkdf2", "curve25519", "secp256k1", "sha256")),
        *(f'secret = "with_{it}"' for it in ("utf8", "pkcs8", "aes128", "rsa2048", "chacha20")),
        *('secret = "with_poly1305"', 'secret = "with_x25519"', 'secret = "with_uint8"'),
        *("postgres://ann:password@db/shop", "postgres://ann:pass@db/shop"),
        *(f'{it}{DENSE}"' for it in ('"sha512-', '"data:image/png;base64,', '"h1:')),
        f'link = "https://videos.example/watch/{DENSE}"',
        *(f'{it} = "{HEX}"' for it in ("author", "credit", "signal", "digest")),
        f'api_key = load()\n"{HEX}"',
        'token = "sk-learn-compatible-estimator"',
        'name = "ReadUserListFromDiskIntoPageViewData"',
    ],
)
def test_ordinary_code_stays(line):
    assert masked(line) == line


@pytest.mark.parametrize(
    "text",
    [
        *(f"ENV API_KEY {HEX}", f"api_key: &k {HEX}", f'"{{\\"api_key\\": \\"{HEX}\\"}}"'),
        *(f'API_KEYS = [\n  "old",\n  "{HEX}",  # new\n]', f"api_keys:\n  - a\n\n  - {HEX}"),
        *(f"<key>API_KEY</key>\n<string>{HEX}</string>", f'API_KEY = os"{HEX}"'),
        f'variable "api_key" {{\n  type = string\n  default = "{HEX}"\n}}',
        *(f"- name: DB_PASSWORD\n  value: {CHOSEN}", f'dbPass = "{CHOSEN}"'),
        *(f'process.env.DB_PASSWORD || "{CHOSEN}"', f'smtp.login(user, "{CHOSEN}")'),
        *(f'"app:{CHOSEN}@tcp(db:3306)/shop"', f"postgres://ann@srv:{CHOSEN}@db/shop"),
        *(f"curl -u admin:{CHOSEN} a", f"mysql -u root -p{CHOSEN}", f"IDENTIFIED BY '{CHOSEN}';"),
        "".join(
            f'echo "{line}" >> key\n'
            for line in ("-----BEGIN PRIVATE KEY-----", "Ab1+" * 16, HEX[:12], "-----END")
        ),
    ],
)
def test_other_ways_to_write_a_secret(text):
    assert HEX[:8] not in masked(text) and CHOSEN[:8] not in masked(text)


@pytest.mark.parametrize(
    ("form", "value", "words"),
    [
        ('{} = "▮"', HEX, "key secret token pass pw auth authorization cred bearer basic salt"),
        ('{} = "▮"', HEX, "cookie dsn appid sig login"),
        ("{} = ▮", CHOSEN, "password passwd passphrase pwd pw secret secret_key secret_prod"),
        ("{}: ▮", CHOSEN, "PASSWORD_DEV secret_prod passwords"),
        ('{}("ann", "▮")', CHOSEN, "login auth"),
        ('password {} "▮"', CHOSEN, ":= => <- ?? :"),
        ("{} -p ▮", "summer1", "mysqldump sshpass login mongosh"),
        ("jdbc:oracle:thin:ann/▮@{}", CHOSEN, "//db db:1521"),
        ("curl {} ann:▮", "winter!x", "-u --user"),
        ("redis-cli {} ▮", CHOSEN, "-a"),
        ('"ann:▮@{}(db)/shop"', CHOSEN, "tcp unix"),
        ("<key>token</key>\n<{0}>▮</{0}>", HEX, "string value"),
        ("https://{}▮", "1234/abcdefgh", "a.example/api/webhooks/ a.office.com/webhookb2/"),
        ("https://▮@{}", HEX, "git.example"),
        ("https://a.example/?{}=▮", DENSE, "q"),
    ],
)
def test_each_word_that_marks_a_value_has_just_that_value_masked(form, value, words):
    for line in map(form.format, words.split()):
        assert masked(line.replace("▮", value)) == line.replace("▮", "*" * len(value))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("a", DENSE),
        ("a", "aKbcDefGhjkLmnpQrstVwxzB"),  # few capitals
        ("a", "a1Kbc2Def3Ghj4Lmnpqrstvw"),  # one in six
        ("token", "kzv9xmq7tbn"),  # two digits among letters
        ("token", "k3v9x2m7q4"),  # ten with digits
        ("token", "xkqzvbnmwrtplkjh"),  # sixteen with none
        ("secret", "$9aB#4c&7D!e"),  # generated, though it starts like a variable
        ("secret", "1a#2b!3c(456"),  # or has a bracket like code
        ("secret", "abc123"),
        ("secret", "winter!x"),
        *(("a", start + "A" * 16) for start in ("AKIA", "ASIA", "ABIA", "ACCA", "LTAI")),
        *(("a", start + "a" * 30) for start in ("ghs_", "npm_", "hf_", "sk-", "gsk_", "r8_")),
        *(("a", start + "a" * 20) for start in ("glpat-", "AIza", "GOCSPX-", "sk_live_")),
        *(("a", start + "a" * 20) for start in ("sk-proj-", "sk-ant-", "dckr_pat_", "xoxb-1")),
        ("a", "AGE-SECRET-KEY-" + "A" * 30),
    ],
)
def test_the_least_that_makes_a_secret(name, value):
    assert masked(f'{name} = "{value}"') == f'{name} = "{"*" * len(value)}"'


def test_an_issuers_start_makes_a_secret_of_a_short_random_rest():
    starts = """gldt- glrt- glptt- glcbt- gloas- glsa_ glc_ xapp- rk_ whsec_ api_org_ rubygems_
        doo_v1_ shpca_ shppa_ shpss_ sq0atp- sq0csp- dapi key- xkeysib- lin_api_ PMAK- pul- dp.pt.
        dp.st. dp.sa. dp.ct. hvs. NRAK- sntrys_ secret_ ntn_ pscale_pw_ pscale_tkn_ pscale_oauth_
        xai- pplx- nvapi- sbp_ tskey- figd_ ATATT ATBB fo1_ lsv2_ EAA"""
    assert [it for it in starts.split() if masked(it + HEX[:14]).strip("*")] == []
    assert masked(f"other_{HEX[:14]}") == f"other_{HEX[:14]}"


@pytest.mark.parametrize(
    "head",
    [
        "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC\n",
        "-----BEGIN PGP PRIVATE KEY BLOCK-----\nVersion: 2\nComment: mine\n",
        "Private-Lines: 2",
    ],
)
def test_a_key_with_headers_and_no_end_is_masked(head):
    assert masked(f"{head}\n{'A' * 64}\nAAAA") == f"{head}\n{'*' * 64}\n****"


def test_few_lines_of_the_standard_library_are_masked():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [file.read_text(encoding="utf-8") for file in files]
    pairs = [
        it for text in texts for it in zip(text.split("\n"), masked(text).split("\n"), strict=True)
    ]
    assert len(pairs) > 50_000
    assert sum(line != other for line, other in pairs) < len(pairs) / 10_000


def test_what_was_scanned_ahead_is_not_scanned_again(monkeypatch):
    text = "scanned = 1\nahead = 2\n\nof_time = 3"
    masks.scan_ahead(text)
    monkeypatch.delattr(masks, "secrets_in")
    assert masks.is_plain(text)


async def test_a_key_scans_only_its_own_line_and_the_prompt_stands_still(monkeypatch):
    above = "".join(secret.code for secret in SECRETS) + "".join(f"a{n} = {n}\n" for n in range(99))
    model, scanned, scan = Model([]), [], masks.secrets_in
    await complete(above + "total = a▮", model)
    monkeypatch.setattr(masks, "secrets_in", lambda line: scanned.append(line) or scan(line))
    await complete(above + "total = a1▮", model)
    assert scanned == ["total = a1"]
    assert model.requests[1].prefix == model.requests[0].prefix + "1"


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret.shape)
async def test_no_edge_of_a_request_uncovers_a_secret(secret):
    reach, model = 12 * 1024, Model([])
    for cut in range(0, len(secret.code), max(3, len(secret.code) // 25)):
        filler = "\n" * (reach - cut)
        await complete(f"{secret.code}{filler}▮{filler}{secret.code}", model, invoked=True)
        await complete(f"{secret.code[:cut]}▮{secret.code[cut:]}", model, invoked=True)
    assert model.requests
    assert not any(secret.shows_in(it.prefix + it.suffix) for it in model.requests)


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret.shape)
async def test_a_secret_is_never_suggested(secret):
    for cut in (0, secret.code.index(secret.core[:10])):
        model = Model([secret.code[cut:]])
        found = await complete(f"x = 1\n{secret.code[:cut]}▮", model, invoked=True)
        assert not secret.shows_in(found.text)


async def test_the_quick_path_sends_what_a_scan_of_the_whole_file_would():
    rng, model, sent = random.Random(0), Model([]), 0
    plain = ["", "total = 1", "API_KEYS = [", f'    "{HEX}",', "]", "def f():", "    pass"]
    for _ in range(300):
        lines = rng.choices(plain, [9, 30, 1, 1, 1, 9, 9], k=rng.randrange(1, 90))
        if rng.random() < 0.3:
            lines.insert(rng.randrange(len(lines)), rng.choice(SECRETS).code)
        text = "\n".join(lines)
        at = rng.choice([found.start() for found in re.finditer("$", text, re.MULTILINE)])
        model.requests.clear()
        await complete(f"{text[:at]}▮{text[at:]}", model, invoked=True)
        for request in model.requests[:1]:
            assert request.prefix + request.suffix == masked(text)
            sent += 1
    assert sent > 250


async def test_a_copied_mask_is_not_suggested_and_other_stars_are():
    model = Model(['"********"', "\n"])
    found = await complete(f"{SECRETS[1].code}other = ▮", model, invoked=True)
    assert (found.text, "secret" in found.reason) == ("", True)
    assert (await complete("rule = ▮", model, invoked=True)).text == '"********"'


def test_no_line_takes_long():
    program = """
from foretype_lsp.privacy.masks import masked
for part in ('"', "key=", "a", "sk-", "://a:", "eyJ", "key='a", "aB1", " ", "password = ", "key:a.",
             "login -", " a:@", "pw=a1!a1!a1! ",
             "-----BEGIN PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----" + "A" * 16 + " ", "\\\\"):
    masked("key " + part * (250_000 // len(part)))
"""
    assert run_capped("-c", program).returncode == 0
