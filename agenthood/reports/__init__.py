"""Ledger queries shaped into rows and totals."""
