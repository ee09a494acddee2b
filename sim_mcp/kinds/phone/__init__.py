"""Lending physical iPhones and iPads."""
