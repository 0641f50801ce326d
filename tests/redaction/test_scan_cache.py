"""A session's redactor reuses the result of scanning a text."""

from ai_history.redaction import Redactor

PASSWORD = "Sunny" + "Meadow42"
TEXT = f"{PASSWORD} DB_PASSWORD={PASSWORD[::-1]}"


def test_match_of_a_field_name_does_not_change_the_cached_result():
    redactor, expected = Redactor().with_scan_cache(), Redactor().redact_value([TEXT, TEXT])
    assert expected == [f"{PASSWORD} DB_PASSWORD=[REDACTED:password]"] * 2
    for value in ({"password": TEXT}, {"password": [TEXT, TEXT]}):
        assert redactor.redact_value(value) == Redactor().redact_value(value)
    assert redactor.redact_value([TEXT, TEXT]) == expected
    assert redactor.redact_text(TEXT) == expected[0]


def test_secret_that_becomes_known_later_is_redacted_and_counted_each_time():
    redactor = Redactor().with_scan_cache()
    assert redactor.redact_text(f"use {PASSWORD}") == f"use {PASSWORD}"
    redactor = redactor.with_secrets({PASSWORD: "password"})
    assert [redactor.redact_text(f"use {PASSWORD}") for _ in range(2)] == ["use [REDACTED:password]"] * 2
    assert redactor.counts.total() == 2
