"""The Mac agent: the one process that calls PyObjC.

- The main thread pumps the run loop, without which AppKit's list of apps stands still, and makes
  the calls that are only safe there. It never waits for an app.
- Each request has a thread of its own, so an app that hangs holds up only those who ask it.
- Pointer, keyboard, focus, clipboard and input source share the `InputLock`. A request holds it
  from bringing its app forward until the app has taken the last event.
- A request that is cancelled lets go of every key and button before it answers.
"""
