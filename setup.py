"""Builds the native kernels and bundles the editor clients. The rest is in pyproject.toml."""

import os
import shutil
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

C_FOLDER = Path("inference/foretype_inference/kernels/native/c")


class BuildKernels(build_ext):
    """A plain C library for ctypes, which needs neither Python's headers nor its library.

    No -march: the library chooses its instruction set at run time, so a wheel can travel.
    """

    def get_ext_filename(self, fullname: str) -> str:
        suffix = ".pyd" if sys.platform == "win32" else ".so"
        return str(Path(*fullname.split("."))) + suffix

    def get_export_symbols(self, extension: Extension) -> None:
        """There is no PyInit function, and any list would make MinGW export nothing else."""

    def get_libraries(self, extension: Extension) -> list[str]:
        return []

    def build_extension(self, extension: Extension) -> None:
        if self.compiler.compiler_type == "msvc":
            extension.extra_compile_args = ["/O2", "/std:c11"]
        else:
            extension.extra_compile_args = ["-O3", "-pthread"]
            extension.extra_link_args = ["-pthread", "-lm"]
        super().build_extension(extension)


class ForAnyPython(bdist_wheel):
    """The library is tied to a system, but to no version or build of Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


class BundleClients(build_py):
    """Copies editors/ into the package. An editable install reads the checkout instead."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        bundled = Path(self.build_lib, "foretype_lsp/installation/bundled")
        shutil.rmtree(bundled, ignore_errors=True)
        built = shutil.ignore_patterns("node_modules", "out", "*.vsix")
        shutil.copytree("editors", bundled, ignore=built)
        # Only by name, as `make wheel` does: one that lies in the checkout may be stale.
        if extension := os.environ.get("FORETYPE_VSIX"):
            shutil.copyfile(extension, bundled / "vscode/foretype.vsix")


def c_files(pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in C_FOLDER.glob(pattern))


setup(
    ext_modules=[
        Extension(
            "foretype_inference.kernels.native._library",
            sources=c_files("*.c"),
            depends=c_files("*.h"),
            # With no compiler an install succeeds, and the engine runs on torch. A release fails.
            optional=not os.environ.get("FORETYPE_REQUIRE_KERNELS"),
        )
    ],
    cmdclass={"build_ext": BuildKernels, "build_py": BundleClients, "bdist_wheel": ForAnyPython},
)
