"""A password with no digit or sign is known only by the name that it is given to."""

import pytest

from foretype_lsp.privacy.masks import masked


@pytest.mark.parametrize("password", ["swordfish", "correct horse battery staple"])
@pytest.mark.parametrize(
    "line",
    [
        'password = "{}"',
        "connect(user='ann', passwd='{}')",
        '  "dbPassword": "{}",',
        'DB_PWD: str = "{}"',
        "config['passphrase'] = '{}'",
        'password := "{}"',
        'db_pass = "{}"',
    ],
)
def test_it_is_masked(line, password):
    assert masked(line.format(password)) == line.format("*" * len(password))


@pytest.mark.parametrize(
    "line",
    [
        'type={hidden ? "password" : "search"}',
        'PASSWORD = "user_password"',
        '"password": "This field is required",',
        "password: 'required|confirmed',",
        'password = input("Secret word: ")',
        'if password == "disabled":',
        'password = "${DB_SECRET}"',
        "    password: string",
        "    password=user_secret",
        "    password: credentials,",
        'password_hint = "first pet"',
    ],
)
def test_code_about_passwords_is_not(line):
    assert masked(line) == line


@pytest.mark.parametrize(
    "start", ["  password: ", "export DB_PASSWORD=", "- MYSQL_PWD=", "db.password="]
)
def test_it_needs_no_quotes_in_a_file_of_settings(start):
    assert masked(f"{start}correcthorse\n") == f"{start}************\n"
