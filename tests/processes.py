"""Starting, watching and killing real processes."""

import signal
import subprocess
from contextlib import suppress

import psutil

from helpers import wait_until


def family_of(process):
    return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]


def is_running(process):
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def titled(title, parent):
    found = []
    for process in family_of(parent):
        with suppress(psutil.Error):
            found += [process] if title in " ".join(process.cmdline()) else []
    return found


def kill_all(processes):
    """As when their machine fails."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, processes)))


class Server:
    def __init__(self, command, **options):
        self._command, self._options = list(map(str, command)), {"stdout": subprocess.DEVNULL} | options

    def start(self):
        self.process = subprocess.Popen(self._command, start_new_session=True, **self._options)
        return self

    def kill(self, *_):
        if self.process.poll() is None:
            kill_all(family_of(self.process))
            self.process.wait()

    __enter__, __exit__ = start, kill
