"""Installs a package into its agent's own folder. Wheels only, so none of its code runs now."""

import os
import sys

package, index = sys.argv[1:]
options = ["--only-binary=:all:", "--no-input", "--no-cache-dir", "--disable-pip-version-check", "--upgrade"]
places = ["--index-url", index, "--target", "/run/cyberbrain/packages"]
if index.startswith("http://"):
    options += ["--trusted-host", index.split("/")[2]]
os.execv(sys.executable, [sys.executable, "-I", "-m", "pip", "install", *options, *places, "--", package])
