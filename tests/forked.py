"""The command in a process of its own: where possible, forked from one that has torch loaded."""

import multiprocessing
import os
import sys

from toushi.cli.main import main

if sys.platform == "win32":
    CONTEXT = multiprocessing.get_context("spawn")
else:
    CONTEXT = multiprocessing.get_context("forkserver")
    CONTEXT.set_forkserver_preload(["toushi.api.functions", "toushi.cli.main", "torch._dynamo"])


class Command:
    def __init__(self, arguments, env, log):
        self.log, self.process = log, CONTEXT.Process(target=_run, args=(arguments, env, log))
        self.process.start()

    def wait(self):
        self.process.join(120)
        return self.process.exitcode

    def said(self):
        """Its standard error, once it has ended."""
        self.wait()
        return self.log.read_text("utf-8")


def _run(arguments, env, log):
    os.environ.update(env)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
    sys.exit(main(arguments))
