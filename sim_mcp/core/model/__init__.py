"""Who gets which simulator, and when: the pool's rules, as pure functions."""
