"""The kinds of target that the pool lends. One package each."""
