"""Replaces secrets in text and in JSON values with `[REDACTED:kind]`, and personal data in what is published."""

from ai_history.redaction.known_secrets import Secrets, merge_secrets
from ai_history.redaction.privacy import PrivacyOptions
from ai_history.redaction.redactor import Redactor

__all__ = ["PrivacyOptions", "Redactor", "Secrets", "merge_secrets"]
