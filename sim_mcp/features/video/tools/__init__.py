"""The `stream_*` and `video_*` tools."""
