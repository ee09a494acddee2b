"""Flows as plain values, and the rules that need no device."""
