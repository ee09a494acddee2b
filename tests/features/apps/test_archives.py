"""Builds that come as archives, and folders that macOS guards."""

import errno
import io
import os
import stat
import tarfile
import threading
import zipfile

import pytest
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.features.apps.installing import archives
from sim_mcp.host import protected_folders
from tests.features.apps.test_bundles import build

MACH_O = b"\xcf\xfa\xed\xfe code"


class Link(str):
    pass


class HardLink(str):
    pass


def pack(path, entries):
    """`entries` has each name's bytes or link."""
    if path.suffix.lower() in (".zip", ".ipa"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in entries.items():
                info = zipfile.ZipInfo(name)
                info.external_attr = (stat.S_IFLNK if isinstance(content, Link) else 0) << 16
                archive.writestr(info, content, zipfile.ZIP_DEFLATED)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for name, content in entries.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                info.size, info.mode = len(content), 0o4777 if name.endswith(".sh") else 0
                archive.addfile(info, io.BytesIO(content))
            else:
                info.type = tarfile.SYMTYPE if isinstance(content, Link) else tarfile.LNKTYPE
                info.linkname = content
                archive.addfile(info)
    return path


def files_of(bundle, prefix):
    return {prefix + path.name: path.read_bytes() for path in bundle.iterdir()}


async def unpack(archive):
    (folder := archive.with_name(f"{archive.name} unpacked")).mkdir()
    return await trio.to_thread.run_sync(archives.unpack_app, archive, folder)


async def test_each_kind_of_archive_installs_the_same_build(rig, tmp_path):
    holder, bundle = await rig.acquire(), build(tmp_path)
    expected = (await holder.ok("app_install", app_path=str(bundle)))["hash"]
    junk = {"__MACOSX/Shop.app/._Shop": b"x", "out/ShopUITests-Runner.app/Info.plist": b""}
    for name, entries in {
        "Shop.IPA": files_of(bundle, "Payload/Shop.app/"),
        "build 1.tar.gz": files_of(bundle, "./Shop.app/") | {"./Shop.app/._Shop": b"x"},
        "products.zip": files_of(bundle, "out/Shop.app/") | junk,
        "contents.zip": files_of(bundle, ""),
    }.items():
        archive = str(pack(tmp_path / name, entries))
        assert (await holder.ok("app_install", app_path=archive))["hash"] == expected
    launched = await holder.ok("app_launch", bundle_id="com.example.Shop", observe=False)
    assert launched["build"]["path"] == archive

    phone = build(tmp_path / "phone", CFBundleSupportedPlatforms=["iPhoneOS"])
    ipa = pack(tmp_path / "Store.ipa", files_of(phone, "Payload/Shop.app/"))
    refusal = await holder.fails("device_build", "app_install", app_path=str(ipa))
    assert refusal["error"].startswith(f"Shop.app in {ipa} was built for a real device")
    assert not list(rig.daemon.home.folder.rglob("*.app"))


async def test_links_modes_and_names_survive_but_no_special_bits(tmp_path):
    entries = {"A.app/A": MACH_O, "A.app/가게.png": b"png", "A.app/Current": Link("A")}
    for name, more in {
        "a.zip": {},
        "a.tgz": {"A.app/run.sh": b"", "A.app/B": HardLink("A.app/A")},
    }.items():
        app = await unpack(pack(tmp_path / name, entries | more))
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in app.iterdir()}
        programs = {"A", "Current", *(name.removeprefix("A.app/") for name in more)}
        assert modes == dict.fromkeys(programs, 0o755) | {"가게.png": 0o644}
        assert os.readlink(app / "Current") == "A"  # noqa: PTH115


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz"])
async def test_nothing_lands_outside_the_folder(tmp_path, suffix):
    (outside := tmp_path / "outside").mkdir()
    (secret := tmp_path / "secret").write_text("kept")
    cases = [
        {"../../outside/file": b"x"},
        {f"{outside}/file": b"x"},
        {"A.app/link": Link(outside), "A.app/link/file": b"x"},
        {"A.app/link": Link(outside), "A.app/link/inner": Link("x")},
        {"A.app/here": Link("."), "A.app/up": Link("here/../..")},
        {"A.app/secret": Link(secret)},
        *([{"A.app/secret": HardLink(secret)}] if suffix == ".tar.gz" else []),
    ]
    for number, entries in enumerate(cases):
        with pytest.raises(Failure) as refusal:
            await unpack(pack(tmp_path / f"{number}{suffix}", {"A.app/A": b""} | entries))
        assert (refusal.value.code, refusal.value.outcome) == ("bad_bundle", "refused")
        assert not list(outside.iterdir())


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz"])
async def test_what_is_too_large_damaged_or_not_one_app_is_named(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(archives, "MAX_BYTES", 2**20)
    monkeypatch.setattr(archives, "MAX_ENTRIES", 10)
    whole = pack(tmp_path / f"whole{suffix}", {"A.app/A": os.urandom(5000)}).read_bytes()
    flipped = whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:]
    for number, (content, words) in enumerate(
        [
            ({"A.app/A": bytes(2**20), "A.app/B": b"x"}, "unpacks to more than"),
            ({f"A.app/{n}": b"" for n in range(11)}, "10 files"),
            ({"A.app/A": b"", "B.app/B": b""}, "several apps: A.app, B.app"),
            ({"app.tar.gz": b""}, "holds no .app. It has: app.tar.gz"),
            *[(damaged, "cannot be unpacked") for damaged in (whole[:2000], flipped, b"")],
        ]
    ):
        path = tmp_path / f"{number}{suffix}"
        path.write_bytes(content) if isinstance(content, bytes) else pack(path, content)
        with pytest.raises(Failure, match=words):
            await unpack(path)
        assert (
            sum(f.stat().st_size for f in tmp_path.glob(f"{number}* unpacked/**/*.app/*")) <= 2**20
        )


async def test_a_header_of_any_length_is_not_read_into_memory(tmp_path):
    with pytest.raises(Failure, match="header is too long"):
        await unpack(pack(tmp_path / "a.tgz", {"A.app/" + "a" * 5 * 2**20: b""}))


async def test_an_install_that_macos_holds_up_or_denies_is_explained(rig, monkeypatch):
    holder, answered = await rig.acquire(), threading.Event()
    request = {"app_path": str(rig.mac.sample_app)}

    def read_guarded(path):
        answered.wait(60)
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(protected_folders, "_open", read_guarded)
    with monkeypatch.context() as patch:
        patch.setattr(protected_folders, "PROMPT_SECONDS", 0.05)
        waiting = await holder.fails("no_permission", "app_install", **request)
    answered.set()
    denied = await holder.fails("no_permission", "app_install", **request)
    assert "privacy prompt" in waiting["error"] and "Files & Folders" in denied["error"]
    assert not rig.mac.calls("simctl", "install")


async def test_a_zip_that_could_unpack_without_a_limit_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("A.app/A", MACH_O)
    with pytest.raises(Failure, match="not compressed with deflate"):
        await unpack(path)
