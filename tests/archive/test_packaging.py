"""Packaging tools do not pick up an archive's private files. A test skips if its packager is not installed."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from tests.sessions import ClaudeSessionBuilder, create_repository, run_git, stage_all_files
from tests.support import read_all_files

RULE = ".history/*/*.jsonl*"
PYPROJECT = (
    '[build-system]\nrequires = []\nbuild-backend = "{}"\n[project]\nname = "app"\nversion = "1"\ndescription = "d"\n'
)
HATCHLING = PYPROJECT.format("hatchling.build")
EXTENSION = {"name": "app", "version": "1.0.0", "publisher": "p", "engines": {"vscode": "^1.80.0"}}


@pytest.fixture
def project(cli):
    directory = create_repository(cli.home / "app")
    ClaudeSessionBuilder(cli, "s1", directory).add_exchange("one").save()
    ClaudeSessionBuilder(cli, "other", cli.home / "diary").add_exchange("a private matter").save()
    return directory


def write_files(directory, content_by_name):
    for name, content in content_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)


def find_private_files(names):
    return [name for name in names if ".jsonl" in name or "_other" in name]


def run_packager(directory, *command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True).stdout


def build_sdist(cli, project, backend):
    pytest.importorskip(backend.partition(".")[0])
    run_packager(project, sys.executable, "-c", f"import {backend} as b; b.build_sdist({str(cli.root)!r})")
    with tarfile.open(next(cli.root.glob("*.tar.gz"))) as sdist:
        names = sdist.getnames()
    assert any(name.endswith("app/__init__.py") for name in names)
    return names


@pytest.mark.parametrize("selection", [[], ["--all"], ["--out", "."]])
@pytest.mark.parametrize(
    ("backend", "manifest"),
    [
        *((name, "") for name in ("hatchling.build", "flit_core.buildapi", "poetry.core.masonry.api", "pdm.backend")),
        ("scikit_build_core.build", ""),
        *(("setuptools.build_meta", manifest) for manifest in ("", "graft .", "global-include *.jsonl *.md")),
    ],
)
def test_sdist_has_no_private_files(cli, project, backend, manifest, selection):
    pyproject = PYPROJECT.format(backend) + '[tool.setuptools]\npackages = ["app"]\n'
    write_files(project, {"pyproject.toml": pyproject, "app/__init__.py": "", "MANIFEST.in": manifest})
    cli.run(*selection, cwd=project)
    assert find_private_files(build_sdist(cli, project, backend)) == []


@pytest.mark.parametrize("command", ["reset --hard", "stash -u", "switch --discard-changes release"])
def test_hatchling_rule_survives_git(cli, project, command):
    write_files(project, {"pyproject.toml": HATCHLING, "app/__init__.py": "", ".gitignore": "dist/\n"})
    stage_all_files(project)
    run_git(project, "commit", "-qm", "package")
    run_git(project, "branch", "release")
    cli.run(cwd=project)
    run_git(project, *command.split())
    assert RULE not in (project / ".gitignore").read_text()
    assert find_private_files(build_sdist(cli, project, "hatchling.build")) == []
    assert ".hgignore" not in stage_all_files(project)


@pytest.mark.parametrize("table", ["tool.hatch.build", "tool.hatch.build.targets.sdist"])
def test_hatchling_artifacts_do_not_include_the_archive(cli, project, table):
    pyproject = f'{HATCHLING}[{table}]\nartifacts = ["*.jsonl"]\n'
    write_files(project, {"pyproject.toml": pyproject, "app/__init__.py": "", "rows.jsonl": ""})
    cli.run(cwd=project)
    assert cli.run(cwd=project).err == ""
    assert find_private_files(build_sdist(cli, project, "hatchling.build")) == ["app-1/rows.jsonl"]


@pytest.mark.parametrize("selection", [[], ["--all"], ["--out", "docs/my [chats]"]])
def test_docker_context_has_no_private_files(cli, project, selection):
    docker_build = pytest.importorskip("docker.utils.build")
    write_files(project, {"Dockerfile": "FROM scratch\n", "data/rows.jsonl": ""})
    cli.run(*selection, cwd=project)
    patterns = [line for line in (project / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert find_private_files(docker_build.exclude_paths(str(project), patterns)) == [
        os.path.join("data", "rows.jsonl")
    ]


@pytest.mark.parametrize(
    ("fields", "has_npmignore"),
    [({}, False), ({}, True), ({"files": ["**/*"]}, False), ({"files": ["index.js", ".history", "**/*.jsonl"]}, True)],
)
def test_npm_package_has_no_private_files(cli, project, fields, has_npmignore):
    package = json.dumps({"name": "app", "version": "1.0.0", **fields})
    write_files(project, {"package.json": package, "index.js": "", **({".npmignore": "x"} if has_npmignore else {})})
    cli.run(cwd=project)
    output = run_packager(project, shutil.which("npm") or "npm", "pack", "--dry-run", "--json", "--offline")
    names = [file["path"] for file in json.loads(output)[0]["files"]]
    assert "index.js" in names
    assert find_private_files(names) == []
    assert (project / ".npmignore").exists() == has_npmignore


@pytest.mark.parametrize("selection", [[], ["--all"]])
def test_vsce_package_has_no_private_files(cli, project, selection):
    write_files(project, {"package.json": json.dumps(EXTENSION), "index.js": ""})
    cli.run(*selection, cwd=project)
    names = run_packager(project, "vsce", "ls", "--no-dependencies").splitlines()
    assert "index.js" in names
    assert find_private_files(names) == []


@pytest.mark.parametrize("selection", [[], ["--all"]])
@pytest.mark.parametrize("include", ['["**/*"]', '[\n  "/src", # [a]\n  "*.jsonl",\n]'])
def test_crate_has_no_private_files(cli, project, include, selection):
    manifest = f'[package]\nname = "app"\nversion = "1.0.0"\ninclude = {include}\n[dependencies]\n'
    write_files(project, {"Cargo.toml": manifest, "src/lib.rs": ""})
    for _ in range(2):
        cli.run(*selection, cwd=project)
    assert (project / "Cargo.toml").read_text().count('"!.history/') == 1
    if not shutil.which("cargo") or subprocess.run(["cargo", "--version"], capture_output=True).returncode:
        pytest.skip("no cargo toolchain is usable with a scratch HOME")
    names = run_packager(project, "cargo", "package", "--list", "--allow-dirty", "--offline").splitlines()
    assert "src/lib.rs" in names
    assert find_private_files(names) == []


@pytest.mark.parametrize(
    ("files", "expected_names"),
    [
        ({"pyproject.toml": HATCHLING}, [".gitignore", ".hgignore"]),
        ({"deploy/api/prod.Dockerfile": ""}, [".dockerignore"]),
        ({"compose.yaml": ""}, [".dockerignore"]),
        ({"Containerfile": "", ".containerignore": ""}, [".containerignore", ".dockerignore"]),
        ({"ci/Dockerfile": "", "ci/Dockerfile.dockerignore": ""}, [".dockerignore", "ci/Dockerfile.dockerignore"]),
        *(({name: ""}, [name]) for name in (".gcloudignore", ".vercelignore", ".helmignore", ".npmignore")),
        ({"package.json": json.dumps(EXTENSION)}, [".vscodeignore"]),
        ({"package.json": json.dumps(EXTENSION | {"files": ["out"]})}, []),
        ({"package.json": "{}", "MANIFEST.in": "graft src\n", "node_modules/x/Dockerfile": ""}, []),
        ({"Dockerfile": "", ".dockerignore": ".history/\n"}, []),
        ({".dockerignore": ".history/\n!.history\n"}, [".dockerignore"]),
    ],
)
def test_rule_is_added_once_and_reported(cli, project, files, expected_names):
    write_files(project, files)
    initial_files = read_all_files(project)
    assert cli.run("--dry-run", cwd=project).err.count("would add") == len(expected_names)
    assert read_all_files(project) == initial_files
    assert cli.run(cwd=project).err.count("added the rule") == len(expected_names)
    exported_files = read_all_files(project)
    assert sorted(name for name, content in exported_files.items() if RULE.encode() in content) == expected_names
    assert cli.run(cwd=project).err == ""
    assert read_all_files(project) == exported_files
    assert ".history/claude_code/2026-07-10_s1.md" in stage_all_files(project)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encoding_and_line_endings_are_preserved(cli, project, encoding, newline):
    path = project / ".dockerignore"
    path.write_bytes(f"café{newline}last".encode(encoding))
    for _ in range(2):
        cli.run(cwd=project)
    first, last, comment, *remaining_lines = path.read_bytes().decode(encoding).split(newline)
    assert (first, last, comment[0], remaining_lines) == ("café", "last", "#", [RULE, ""])


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_link_is_followed_only_inside_the_project(cli, project):
    write_files(project, {".gitignore": "x\n", "pyproject.toml": HATCHLING})
    (project / ".dockerignore").symlink_to(".gitignore")
    (project / ".npmignore").symlink_to(outside_path := cli.write_file("shared-ignore", "y\n"))
    assert "cannot add the rule" in cli.run(cwd=project).err
    assert (project / ".dockerignore").is_symlink()
    assert (project / ".gitignore").read_text().count(RULE) == 1
    assert outside_path.read_text() == "y\n"


def test_rule_is_restored_after_a_reset_but_not_after_an_opt_out(cli, project):
    write_files(project, {".dockerignore": "x\n"})
    run_git(project, "add", "-A")
    cli.run(cwd=project)
    run_git(project, "restore", ".dockerignore")
    cli.run(cwd=project)
    path = project / ".dockerignore"
    assert RULE in path.read_text()
    path.write_text(path.read_text().replace(f"{RULE}\n", ""))
    cli.run(cwd=project)
    assert RULE not in path.read_text()


def test_rule_follows_the_kind_of_archive(cli, project):
    write_files(project, {"pyproject.toml": HATCHLING})
    cli.run("--all", cwd=project)
    shutil.rmtree(project / ".history")
    cli.run(cwd=project)
    assert (project / ".gitignore").read_text().splitlines()[1:] == [RULE]


def test_gitignore_of_a_parent_is_not_shadowed(cli, project):
    write_files(project, {".gitignore": ".env\n", "lib/pyproject.toml": HATCHLING})
    cli.run("--out", "lib/.history", cwd=project)
    assert not (project / "lib/.gitignore").exists()
    assert RULE in (project / ".gitignore").read_text()


def test_home_directory_is_not_a_project(cli, project):
    cli.write_file("Dockerfile", "")
    cli.run("--all", cwd=cli.home)
    assert not (cli.home / ".dockerignore").exists()
