"""Payloads and provider responses become counts and prices."""
