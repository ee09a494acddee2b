"""What goes to another Mac for a path that names an app, or symbols. These block."""

from pathlib import Path

from sim_mcp.features.apps.bundles import read_bundle
from sim_mcp.features.apps.model.crashes import DEBUG_DYLIB


def app_files(path: Path) -> list[Path]:
    """An archive, or a bundle with the symbols that its crashes will need."""
    if not path.is_dir():
        return [path]
    # A wrong path must not send some whole other folder.
    read_bundle(path)
    return [path, Path(f"{path}.dSYM")]


def symbol_files(path: Path) -> list[Path]:
    """A binary, an app or a dSYM, or of any other folder only its dSYMs."""
    if not path.is_dir():
        return [path, Path(f"{path}{DEBUG_DYLIB}")]
    if path.suffix == ".app" or (path / "Contents/Resources/DWARF").is_dir():
        return [path]
    return sorted(path.glob("*.dSYM")) or [path / f"{path.name}.dSYM"]
