"""Each kind of name that marks a file as secret, and each way to name a copy of one."""

import pytest

from foretype_lsp.privacy.names import is_pattern, is_secret_name

STAGES = "dev production staging test"


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("a.{}", "pem key p8 p12 pfx ppk jks keystore kdbx gpg asc ovpn secret secrets"),
        ("a.{}", "tfvars tfstate tfvars.json tfstate.json kubeconfig env.json env.yml"),
        (".{}", "netrc npmrc pypirc pgpass htpasswd s3cfg boto my.cnf vault-token dockercfg"),
        (".{}", "dev.vars bash_history pg_service.conf vault_pass"),
        (".{}-work", "npmrc netrc pypirc"),
        ("{}", "_netrc kubeconfig htpasswd pgpass.conf token.json service-account-a.json"),
        ("{}.properties", "key keystore"),
        ("id_{}_work", "rsa dsa ecdsa ed25519"),
        ("app.env.{}", STAGES),
        ("env.{}", f"{STAGES} local"),
        ("secrets-eu.{}", "json jsonc yml toml ini cfg conf properties xml plist xcconfig"),
        ("secrets-eu.{}", "csv txt enc"),
        ("passwords.{}", "json yaml csv txt"),
        ("my-{}_keys.json", "api access private"),
        ("home/.{}", "ssh/a gnupg/a aws/a kube/a docker/config.json"),
        ("a.p12.{}", "bak backup old orig local save swp tmp txt dist example sample 1"),
        ("{}", "a.p12~ #a.pem# git:/p/%2Enetrc?HEAD"),
    ],
)
def test_every_listed_name_is_secret(form, words):
    assert [word for word in words.split() if not is_secret_name(form.format(word))] == []


@pytest.mark.parametrize("name", ["a.pem.py", "a.key.ts", "token.py", "env.d.ts", "a/#.env.d/b"])
def test_a_secret_name_inside_another_is_ordinary(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize("pattern", [" mine.py ", "~/mine.py", "/Mine.py", "p/", "{a,mine}.py"])
def test_a_pattern_may_be_written_loosely(pattern):
    assert is_secret_name("/p/mine.py", (pattern,))
    assert not is_secret_name("/q/yours.py", (pattern,))


@pytest.mark.parametrize(
    ("text", "is_understood"),
    [
        ("[a-z].py", True),
        ("[z-a].py", False),
        ("*.{a,b,c,d,e,f,g,h}", True),
        ("*.{a,b,c,d,e,f,g,h,i}", False),
        ("{a,b}.{c,d}", False),
    ],
)
def test_a_pattern_that_is_not_understood_is_refused(text, is_understood):
    assert is_pattern(text) == is_understood
