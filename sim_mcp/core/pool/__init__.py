"""The actors that lend targets: the pool, its inventories and one for each target."""
