"""Builds, freezes, audits and signs our own releases."""
