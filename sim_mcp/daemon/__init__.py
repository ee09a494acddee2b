"""The whole daemon: its list of features, its root actor and its catalogue of tools."""
