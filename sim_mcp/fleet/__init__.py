"""One pool across several Macs, over NATS. A daemon that has joined no fleet never imports it."""
