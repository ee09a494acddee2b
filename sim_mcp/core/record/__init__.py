"""The record: what was done under each lease, and in each build, test run and flow."""
