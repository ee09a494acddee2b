"""What the daemon calls. The rest of the package, and YAML with it, is imported on first use."""

from typing import Any

import trio

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.record.secrets import Secrets
from sim_mcp.host.saving import save_new
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.record.inputs import Locator
from sim_mcp.toolkit import Answer
from sim_mcp.toolkit.feature import Export

MAX_SHOWN = 20_000


class FlowLocator(Locator):
    def selector(self, screen: Screen, element: Element, secrets: Secrets) -> dict[str, Any] | None:
        from sim_mcp.features.flows.exporting.selectors import selector_for

        return selector_for(screen, element, lambda text: secrets.occur_in([text]))


async def export_flow(daemon: Daemon, request: Export) -> Answer:
    return await trio.to_thread.run_sync(_export, request)


def _export(request: Export) -> Answer:
    from sim_mcp.features.flows.exporting.calls import draft_of

    story, path = request.story, request.save_to
    if path and (path.suffix.lower() not in (".yaml", ".yml") or path.is_dir()):
        path /= f"flow-{story.handle}.yaml"
    draft = draft_of(story, request.actions, request.limit, path and path.parent)
    text, notes = draft.as_yaml(), draft.notes()
    if not path and len(text) > MAX_SHOWN:
        notes.append("The flow is too long to show. Pass save_to, or a `limit`.")
    fields = {
        "path": path and str(save_new(path, text.encode())),
        "steps": draft.size,
        "variables": draft.variables or None,
        "note": " ".join(notes) or None,
    }
    return Answer(fields, None if path or len(text) > MAX_SHOWN else text)
