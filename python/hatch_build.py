"""Puts the program into the wheel. `make wheel` sets the variables."""

import os

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The program is static, so on Linux it runs with any C library.
PLATFORMS = {
    ("linux", "amd64"): "manylinux2014_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux2014_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
    ("windows", "amd64"): "win_amd64",
}


class ProgramHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, object]) -> None:
        if "ONEROW_WHEEL_BINARY" not in os.environ:
            raise RuntimeError("Build the wheel with `make wheel`, which first compiles the program.")
        system = os.environ["GOOS"]
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + PLATFORMS[system, os.environ["GOARCH"]]
        build_data["shared_scripts"] = {os.environ["ONEROW_WHEEL_BINARY"]: "onerow.exe" if system == "windows" else "onerow"}
        build_data["extra_metadata"] = {os.path.join(self.root, "..", "LICENSE"): "LICENSE"}
