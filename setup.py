"""Lets pip build the library and its extension with CMake. pyproject.toml has the rest."""

import os
import re
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
VERSION = re.findall(r"project\(hywait VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]


class BuildWithCMake(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        build = Path(self.build_temp)
        options = ["-DHYWAIT_TOOLS=OFF", "-DHYWAIT_PYTHON=ON", "-DCMAKE_BUILD_TYPE=Release"]
        options += ["-DCMAKE_INSTALL_LIBDIR=lib", f"-DPython3_EXECUTABLE={sys.executable}"]
        subprocess.run(["cmake", "-S", ROOT, "-B", build, *options], check=True)
        subprocess.run(["cmake", "--build", build, "-j", str(os.cpu_count() or 1)], check=True)
        package = Path(self.get_ext_fullpath(extension.name)).parent
        package.mkdir(parents=True, exist_ok=True)
        for file in ("libhywait.so.0", "python3/dist-packages/hywait/_native.abi3.so"):
            self.copy_file(str(build / "lib" / file), str(package))


setup(
    version=VERSION,
    ext_modules=[Extension("hywait._native", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithCMake},
    options={"build": {"build_base": "build-wheel"}, "bdist_wheel": {"py_limited_api": "cp310"}},
)
