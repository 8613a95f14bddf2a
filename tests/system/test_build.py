"""The build's own rules, on a copy of the sources, and what plain CMake installs."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import BIN, ROOT


def cmake(*arguments, cwd):
    env = os.environ | {"CMAKE_PREFIX_PATH": sys.prefix, "CMAKE_GENERATOR": "Ninja", "CXX": f"{sys.prefix}/bin/g++"}
    return subprocess.run(
        ["cmake", *arguments], cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    copy = tmp_path_factory.mktemp("build") / "a copy"
    shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns("build", "node_modules", ".*", "seeds"))
    for preset in ("server", "engine"):
        result = cmake("--preset", preset, cwd=copy)
        assert result.returncode == 0, result.stdout
    return copy


@pytest.mark.parametrize(("preset", "spared"), [("server", "torch"), ("engine", "sqlite")])
def test_a_preset_needs_only_the_libraries_of_its_own_programs(sources, preset, spared):
    cache = {name: (sources / f"build/presets/{name}/CMakeCache.txt").read_text() for name in ("server", "engine")}
    assert [name for name, text in cache.items() if f"/lib{spared}" not in text] == [preset]
    result = cmake("--build", "--preset", preset, "--target", "check_includes", cwd=sources)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("file", "include", "complaint"),
    [
        ("server/store/store.cpp", '"server/fleet/plan.hpp"', "server_store does not link server_fleet"),
        ("cli/program.hpp", "<server/store/store.hpp>", "command_line does not link server_store"),
        ("common/base/error.hpp", '"../system/log.hpp"', "common_base does not link common_system"),
        ("worker/agent/main.cpp", '"worker/engine/runtime/device.hpp"', "belongs to no target of this build"),
        # What a target links privately is not passed on.
        ("cli/main.cpp", '"server/api/replies.hpp"', "promptherd does not link server_api"),
    ],
)
def test_an_include_against_the_links_fails_the_build(sources, file, include, complaint):
    before = (sources / file).read_text()
    (sources / file).write_text(f"{before}#include {include}\n")
    result = cmake("--build", "--preset", "server", "--target", "common_base", cwd=sources)
    (sources / file).write_text(before)
    assert result.returncode != 0
    assert f"{file} includes" in result.stdout
    assert complaint in result.stdout
    assert "Building CXX" not in result.stdout


@pytest.mark.parametrize(
    ("component", "programs"), [("server", ["promptherd", "promptherd-worker"]), ("engine", ["promptherd-engine"])]
)
def test_plain_cmake_installs_a_component_that_uses_the_libraries_where_they_are(tmp_path, component, programs):
    result = cmake("--install", BIN.parent, "--prefix", tmp_path, "--component", component, cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bin", "share"]
    assert sorted(path.name for path in (tmp_path / "bin").iterdir()) == programs
    for program in programs:
        assert subprocess.check_output([tmp_path / "bin" / program, "--version"], text=True).startswith(program)
    assert (tmp_path / "share/promptherd/LICENSE").exists()
    assert (tmp_path / "share/promptherd/deploy/sites").exists() == (component == "server")
