"""The other tests start the installed Mosquitto's configuration. The second must match it."""

from support.team import DOCS

REMOVED_IN_3 = {"password_file", "acl_file", "per_listener_settings"}


def options(name):
    lines = (DOCS / "team" / name).read_text("utf-8").splitlines()
    return [tuple(line.split(" ", 1)) for line in lines if line and not line.startswith("#")]


def test_the_newer_configuration_only_puts_plugins_in_place_of_the_removed_options():
    expected = []
    for name, value in options("mosquitto-2.0.conf"):
        if name in REMOVED_IN_3:
            plugin = ("global_plugin", f"/usr/lib/mosquitto_{name}.so")
            expected += [plugin, (f"plugin_opt_{name}", value)]
        else:
            expected.append((name, value))
    assert options("mosquitto.conf") == expected
