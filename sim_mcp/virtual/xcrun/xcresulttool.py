"""`xcrun xcresulttool`, as it is from Xcode 16 on."""

import json
import uuid
from pathlib import Path

from ..errors import Exit, NotModelled
from ..host import Host
from ..xcode import results

_EMPTY_PNG = b"\x89PNG\r\n\x1a\n"


def run(host: Host, args: list[str]) -> None:
    match [word for word in args if word != "--compact"]:
        case ["get", "build-results", "--path", bundle]:
            print(json.dumps(results.read(bundle).get("build", {"status": "notRequested"})))
        case ["get", "test-results", "tests" | "summary" as kind, "--path", bundle]:
            if not (tree := results.read(bundle).get("tests")):
                raise Exit(1, "Error: The result bundle contains no test results.")
            print(json.dumps(tree if kind == "tests" else results.summary(tree)))
        case ["export", "attachments", "--path", bundle, "--output-path", to, "--only-failures"]:
            _export(results.read(bundle).get("attached", []), Path(to))
        case ["merge", one, another, *more, "--output-path", to]:
            _merge([one, another, *more], Path(to))
        case _:
            raise NotModelled("xcresulttool", *args)


def _export(tests: list[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest = []
    for test in tests:
        (file := folder / f"{str(uuid.uuid4()).upper()}.png").write_bytes(_EMPTY_PNG)
        names = {"exportedFileName": file.name, "suggestedHumanReadableName": "Screenshot_0.png"}
        attachment = names | {"isAssociatedWithFailure": True}
        manifest.append({"testIdentifier": test, "attachments": [attachment]})
    (folder / "manifest.json").write_text(json.dumps(manifest))


def _merge(bundles: list[str], merged: Path) -> None:
    """Of a merged bundle only the coverage is modelled."""
    if merged.exists():
        raise Exit(1, f"Error: File exists at {merged}")
    coverage: dict[str, dict[str, bool]] = {}
    for bundle in bundles:
        for product, lines in (results.read(bundle).get("coverage") or {}).items():
            so_far = coverage.setdefault(product, {})
            so_far |= {place: ran or so_far.get(place, False) for place, ran in lines.items()}
    results.finish(merged, {"coverage": coverage})
