"""Screens of the sample app that are shaped as real apps' screens are, one to a module.

Each has `fill(app, page)`. It may have `start(app)`, which sets its state when it is opened, and
`edited(app, field)`, which is told of typing.
"""
