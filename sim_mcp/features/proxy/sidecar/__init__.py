"""The addon that runs in mitmdump, and the library that runs in the app."""
