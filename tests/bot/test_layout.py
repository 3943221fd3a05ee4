from launchrail_bot.layout import blocked_hosts


def test_each_blocked_host_comes_with_the_setting_that_would_admit_it():
    said = blocked_hosts(["api.example", "mirror.example at 10.0.0.7"])

    assert "`network: {allow: [api.example]}`" in said
    assert '`runner: {containment: {private_addresses: ["10.0.0.7"]}}`' in said


def test_the_runners_own_addresses_are_never_offered_for_opening():
    said = blocked_hosts(["db.example at 127.0.0.2", "cloud.example at 169.254.0.9", "six.example at ::1"])

    assert "forwards" in said and "allow" not in said and "private_addresses" not in said
