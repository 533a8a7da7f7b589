"""The build backend: hatchling, with the call path compiled by mypyc where a C compiler works.

FIRESCREEN_BUILD=compiled insists on that, and FIRESCREEN_BUILD=interpreted skips it. An editable
install is always interpreted. `python hatch_build.py FOLDER` writes a compiled copy of the package
to FOLDER/proxy, with no wheel around it.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.build import *  # noqa: F403  (every step that this file does not replace)
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
SETTINGS = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]["custom"]
# Inlining across modules saves 3% of a small call. Not every linker can do it.
WHOLE_PROGRAM = ["-flto=auto", "-fno-plt"]


def can_compile(*flags: str) -> bool:
    """Whether a library that includes Python's headers can be built here, with these flags."""
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    with TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text("#include <Python.h>\nint probe;\n")
        command = [*compiler, *flags, "-I", sysconfig.get_path("include"), "-shared", "probe.c"]
        try:
            return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0
        except OSError:
            return False


def should_compile() -> bool:
    wanted = os.environ.get("FIRESCREEN_BUILD", "")
    if wanted not in ("", "compiled", "interpreted"):
        sys.exit(f"FIRESCREEN_BUILD must be compiled or interpreted, not {wanted!r}")
    if wanted == "interpreted":
        return False
    if can_compile():
        return True
    lack = "there is no C compiler, or Python's headers are missing"
    if wanted == "compiled":
        sys.exit(f"FIRESCREEN_BUILD is compiled, but {lack}")
    print(f"firescreen will run interpreted, which is slower: {lack}", file=sys.stderr)
    return False


def get_requires_for_build_wheel(config_settings=None) -> list[str]:
    """Hatchling's own setting for this would make an editable install wait for mypy too."""
    # mypyc reads the types of every library that the compiled modules import.
    needed = SETTINGS["requires"] + PYPROJECT["project"]["dependencies"]
    return needed if should_compile() else []


class CompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if version == "editable" or not should_compile():
            return
        # Outside the checkout, where a library that was left behind would shadow its source.
        self._scratch = TemporaryDirectory(prefix="firescreen-build-")
        folder = Path(self._scratch.name)
        if subprocess.run([sys.executable, __file__, folder]).returncode:
            sys.exit("firescreen did not compile; FIRESCREEN_BUILD=interpreted skips this step")
        for library in folder.glob("proxy/**/*.so"):
            build_data["force_include"][str(library)] = str(library.relative_to(folder))
        build_data.update(pure_python=False, infer_tag=True)


def compile_copy(folder: Path) -> None:
    from mypyc.build import mypycify
    from setuptools import Distribution
    from setuptools.command.build_ext import build_ext

    class OnEveryCore(build_ext):
        """setuptools compiles the files of one library one after another."""

        def build_extensions(self) -> None:
            compile_files = self.compiler.compile

            def compile_at_once(sources, **options):
                largest_first = sorted(sources, key=os.path.getsize, reverse=True)
                return list(pool.map(lambda c: compile_files([c], **options)[0], largest_first))

            self.compiler.compile, self.parallel = compile_at_once, os.cpu_count()
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                super().build_extensions()

    shutil.copytree(ROOT / "proxy", folder / "proxy", ignore=shutil.ignore_patterns("__pycache__"))
    with chdir(folder):
        # Not strict, so that a newer release of a library cannot fail an install over a nicety.
        mypy_flags = ["--config-file=", "--follow-imports=silent"]
        # One library holds every module, so that calls between them are plain C calls.
        extensions = mypycify(
            [*mypy_flags, *SETTINGS["modules"]],
            group_name="proxy.native",
            multi_file=True,
            opt_level="3",
            debug_level="0",
        )
        flags = WHOLE_PROGRAM if can_compile(*WHOLE_PROGRAM) else []
        for extension in extensions:
            extension.include_dirs.append("build/proxy")  # where mypyc wrote the library's headers
            # A newer C compiler has new warnings, which must not fail an install.
            extension.extra_compile_args = [*extension.extra_compile_args, *flags, "-Wno-error"]
            extension.extra_link_args = ["-O3", *flags]
        command = OnEveryCore(Distribution({"ext_modules": extensions}))
        command.build_lib = "."
        command.ensure_finalized()
        command.run()


if __name__ == "__main__":
    compile_copy(Path(sys.argv[1]))
