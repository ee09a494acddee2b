"""A screen as agents know it, whichever driver read it: elements, refs, targets and changes."""
