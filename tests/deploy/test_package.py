"""The package as a user gets it: installed, and far from this checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import import_module
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.deploy.test_compiled import MODULES
from tests.support import processes
from tests.support.programs import ROOT, need

NO_COMPILER = "/no/such/cc"


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Only what the Dockerfile copies, so these builds prove its list too."""
    folder = tmp_path_factory.mktemp("source")
    for line in re.findall(r"^COPY (?!--)(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.M):
        for name in line.split():
            if (ROOT / name).is_dir():
                caches = shutil.ignore_patterns("__pycache__")
                shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=caches)
            else:
                shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """A new environment. It borrows this one's libraries, but not its link to the checkout."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    return folder / "bin" / "python"


def the_tested_wheel(python, source, folder):
    if not processes.WHEEL_FOLDER:
        pytest.skip("needs the wheel that `make test COMPILED=1` builds")
    return next(Path(processes.WHEEL_FOLDER).glob("*.whl"))


def source_archive(python, source, folder):
    run(python, "-m", "build", "--sdist", "--no-isolation", "--outdir", folder, source, cwd=folder)
    return next(folder.glob("*.tar.gz"))


def git_url(python, source, folder):
    shutil.copytree(source, repository := folder / "repository", symlinks=True)
    git = [need("git"), "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *step)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize(
    ("package", "build"),
    [(the_tested_wheel, "compiled"), (source_archive, "interpreted"), (git_url, "interpreted")],
)
def test_the_installed_package_has_its_presets_its_demo_and_its_console(
    package, build, python, source, tmp_path, monkeypatch, start, page
):
    monkeypatch.setenv("CC", NO_COMPILER)
    site = next(python.parents[1].glob("lib/*/site-packages"))
    shutil.rmtree(site / "proxy", ignore_errors=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"]
    run(python, "-m", "pip", "install", *options, package(python, source, tmp_path))
    assert run(python, "-c", "import proxy; print(*proxy.__path__)").strip() == str(site / "proxy")

    def files(folder):
        found = (each.relative_to(folder) for each in folder.rglob("*") if each.is_file())
        return {each for each in found if "__pycache__" not in each.parts}

    assert files(site / "proxy") >= files(source / "proxy")
    assert files(site / "proxy" / "presets") == files(source / "policies")
    command = python.with_name("firescreen")
    assert run(command, "init") == (source / "policies" / "starter.yaml").read_text()

    monkeypatch.setattr(processes, "COMMAND", [command])
    monkeypatch.setattr(processes, "BUILD", build)
    demo = start(processes.Proxy, None, "--demo")
    assert f"({build}, Python" in run(command, "--version")
    assert f"({build}, Python" in demo.log
    assert len(demo.search(limit=3).json()["data"]["web"]) == 3
    page.goto(demo.admin_url)
    expect(page.locator("#routes")).to_contain_text("/v2/mcp-search")


def build_wheel(source, folder, **env):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    return subprocess.run(command, cwd=source, env=os.environ | env, capture_output=True, text=True)


def test_with_no_compiler_the_build_says_so_and_fails_only_if_told_to_compile(source, tmp_path):
    insisted = build_wheel(source, tmp_path, CC=NO_COMPILER, FIRESCREEN_BUILD="compiled")
    assert insisted.returncode == 1
    assert "no C compiler" in insisted.stderr
    assert "will run interpreted" in build_wheel(source, tmp_path, CC=NO_COMPILER).stderr
    assert [wheel.name.split("-", 2)[2] for wheel in tmp_path.iterdir()] == ["py3-none-any.whl"]


def test_a_module_that_does_not_compile_fails_the_build_and_leaves_nothing(source, tmp_path):
    need("gcc")
    broken = shutil.copytree(source, tmp_path / "broken", symlinks=True)
    (broken / "proxy/build.py").write_text("def (")
    before = set(broken.rglob("*"))
    ended = build_wheel(broken, tmp_path, PYTHONDONTWRITEBYTECODE="1")
    assert ended.returncode == 1
    assert "proxy/build.py:1" in ended.stdout + ended.stderr
    assert set(broken.rglob("*")) == before
    assert not list(tmp_path.glob("*.whl"))


def test_an_editable_install_asks_for_no_mypy(source):
    ask = "import hatch_build; print(hatch_build.get_requires_for_build_{}())"
    need("gcc")
    assert "mypy" in run(sys.executable, "-Bc", ask.format("wheel"), cwd=source)
    assert "mypy" not in run(sys.executable, "-Bc", ask.format("editable"), cwd=source)


def test_the_tests_and_what_they_start_run_the_build_that_was_asked_for():
    names = [path.removesuffix(".py").replace("/", ".") for path in MODULES]
    here = [import_module(name).__file__ for name in names]
    show = f"import importlib\nfor name in {names}: print(importlib.import_module(name).__file__)"
    env = processes.environment(PYTHONPATH=ROOT)
    there = run(sys.executable, "-c", show, cwd=ROOT, env=env).splitlines()
    # mypyc gives the wrong folder in `__file__` when one compiled module imports another.
    assert [Path(file).name for file in there] == [Path(file).name for file in here]
    suffix = {"compiled": ".so", "interpreted": ".py"}[processes.BUILD]
    assert {Path(file).suffix for file in here} == {suffix}
