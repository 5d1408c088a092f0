"""The folder and the shell in which a part of a guide runs."""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
import traceback
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parent.parent
_ABSOLUTE_PATH = re.compile(r"(?<![\w.*/~])/(?!cluster/|opt/rocm)(?:[\w.+-]+/)+")


class Shell:
    """An empty folder, with this checkout's ``gemm-runner`` on the PATH."""

    def __init__(self, folder):
        self.folder, self.tools = folder, folder.with_name(f"{folder.name}-tools")
        self.folder.mkdir(parents=True)
        self.tools.mkdir()
        self.add_tool("gemm-runner", f'exec {shlex.quote(sys.executable)} -P -m runner "$@"')
        inherited = filter(None, os.environ.get("PYTHONPATH", "").split(":"))
        folders = dict.fromkeys(str(Path(each).resolve()) for each in (ROOT, *inherited))
        self.variables = {
            "PATH": f"{self.tools}:{os.environ['PATH']}",
            "PYTHONPATH": ":".join(folders),
            "PYTHONUNBUFFERED": "1",
            "COLUMNS": "120",
        }
        #: Patterns in the page's commands and files, and what runs in their place. As root,
        #: ``check`` would otherwise keep its state with that of the machine's real checks.
        self.edits = {"gemm-runner check": "gemm-runner check --state state"}
        #: This machine's paths, and what the page shows in their place.
        self.aliases = {str(self.folder): "/cluster/gemm", sys.prefix: "/cluster/venv"}
        self.aliases[str(ROOT)] = "/cluster/gemm-runner"
        self.failures = []
        self._python_names = {}

    def add_tool(self, name, script):
        path = self.tools / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def save(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(self._edited(text))

    def run(self, command, expected_code=0):
        """Return what a command printed. Another exit code is added to ``failures``."""
        code, output = self.execute(self._edited(command))
        if code != expected_code:
            self.failures.append(f"$ {command}\n{output}It exited {code}.")
        return self._anonymous(output)

    def execute(self, command):
        """Return a command's exit code and all that it printed."""
        done = subprocess.run(
            ["sh", "-c", command],
            cwd=self.folder,
            env=os.environ | self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=200,
            check=False,
        )
        return done.returncode, done.stdout

    def run_python(self, code):
        """Return what the code printed. It sees earlier blocks' names, as in a notebook."""
        printed = io.StringIO()
        with (
            contextlib.chdir(self.folder),
            mock.patch.dict(os.environ, self.variables),
            mock.patch.object(sys, "path", [str(ROOT), *sys.path]),
            contextlib.redirect_stdout(printed),
        ):
            try:
                exec(self._edited(code), self._python_names)
            except Exception:
                self.failures.append(code + traceback.format_exc())
        return self._anonymous(printed.getvalue())

    def _edited(self, text):
        for pattern, replacement in self.edits.items():
            text = re.sub(pattern, replacement, text)
        return text

    def _anonymous(self, output):
        for path in sorted(self.aliases, key=len, reverse=True):
            output = output.replace(path, self.aliases[path])
        output = re.sub(rf"\b{re.escape(os.uname().nodename)}\b", "node1", output)
        return _ABSOLUTE_PATH.sub("/.../", output)
