import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.features.builds.containers import find_container

TUIST = "Project.swift=import ProjectDescription"
XCODEGEN = "project.yml=\ufefftargets:\r\n  A: {}\r\nname: A"
EXPO = '\ufeff{"dependencies": {"expo": "1", "react-native": "1"}}'


@pytest.fixture
def find(tmp_path):
    def find(*names, at=".", wants_app=True):
        for name in names:
            name, _, text = name.partition("=")
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return find_container(tmp_path / at, wants_app=wants_app)

    return find


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (["A.xcodeproj/project.xcworkspace/x", "A.xcworkspace/x"], "A.xcworkspace"),
        (["A.xcodeproj/project.xcworkspace/x", "Package.swift"], "A.xcodeproj"),
        (["Package.swift", ".swiftpm/xcode/package.xcworkspace/x"], "Package.swift"),
        (["ios/Runner.xcworkspace/x", "macos/Runner.xcworkspace/x"], "ios/Runner.xcworkspace"),
        (["Pods/P.xcodeproj/x", "node_modules/B.xcodeproj/x", "a/A.xcodeproj/x"], "a/A.xcodeproj"),
        (["a/A.xcodeproj/x", "b/.git=gitdir: /worktrees/b\n", "b/A.xcodeproj/x"], "a/A.xcodeproj"),
        ([XCODEGEN, "A.xcodeproj/x"], "A.xcodeproj"),
        (["Package.swift", "Sources/Project.swift=struct Project {}"], "Package.swift"),
        (["project.yml=title: Docs", "a/A.xcodeproj/x"], "a/A.xcodeproj"),
    ],
)
def test_the_container_is_found(find, tmp_path, files, found):
    assert find(*files).path == tmp_path / found


def test_a_package_with_an_example_is_tested_itself_and_run_as_its_example(find):
    assert find("Package.swift", "Example/Demo.xcodeproj/x").name == "Demo"
    assert find(wants_app=False).flags == ()


def test_a_link_leads_to_the_same_container_and_the_checkout_is_its_worktree(find, tmp_path):
    direct = find("repo/.git/HEAD", "repo/ios/A.xcodeproj/project.xcworkspace/x", at="repo")
    (tmp_path / "link").symlink_to("repo/ios")
    assert find(at="link/A.xcodeproj/project.xcworkspace") == direct
    assert direct.worktree == tmp_path / "repo"


@pytest.mark.parametrize(
    ("files", "step"),
    [
        (["A.xcodeproj/x", "Podfile"], "pod install"),
        ([TUIST, "Tuist/Package.swift"], "tuist install && tuist generate --no-open"),
        ([f"ios/{XCODEGEN}", "Kit/Package.swift"], "xcodegen generate"),
        ([f"package.json={EXPO}"], "npx expo prebuild -p ios"),
        ([f"package.json={EXPO}", "ios/A.xcodeproj/x"], "npm install"),
        (
            ["pubspec.yaml", "ios/Runner.xcworkspace/x", "ios/Flutter/Debug.xcconfig"],
            "flutter build ios --config-only --simulator",
        ),
    ],
)
def test_a_fresh_worktree_is_told_its_missing_step(find, files, step):
    with pytest.raises(Failure) as caught:
        find(*files)
    assert (caught.value.code, str(caught.value).endswith(f" && {step}")) == ("missing_step", True)


def test_several_containers_are_listed_and_none_is_explained(find, tmp_path):
    with pytest.raises(Failure, match="holds no workspace"):
        find("notes.txt")
    with pytest.raises(Failure, match="Not a directory"):
        find(at="notes.txt")
    with pytest.raises(Failure, match="Pass `path`") as caught:
        find("a/A.xcodeproj/x", "b/B.xcodeproj/x")
    assert caught.value.details["choices"] == [
        f"{tmp_path}/a/A.xcodeproj",
        f"{tmp_path}/b/B.xcodeproj",
    ]
