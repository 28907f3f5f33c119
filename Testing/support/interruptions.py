"""Runs a command again and again, and kills it or fails a write at each of its writes in turn.

A program of its own, since an audit hook cannot be removed. Each try is a fork, so a kill is a real SIGKILL.
"""

import errno
import gc
import json
import os
import shutil
import signal
import sys
from functools import partial
from hashlib import sha256
from itertools import count
from pathlib import Path

from robustrad.errors import InputError
from robustrad.io import together
from robustrad.study import output
from support.studies import command

EVENTS = ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink")
FAULTS = ("kill", "one failure", "lasting failure")


def contents(folder):
    """What a user sees in the folder, by name. Hidden folders are left out."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(name): sha256((folder / name).read_bytes()).hexdigest() for name in files if str(name)[0] != "."}


def interrupted(work, folder, fault, at):
    """The exit code, and whether the command made that many writes."""
    reached, tell = os.pipe()
    if child := os.fork():
        os.close(tell)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with os.fdopen(reached) as told:
            return code, bool(told.read(1))
    writes = count()

    def hook(event, given):
        if event not in EVENTS or (event == "open" and not given[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        if event == "os.mkdir" and Path(given[0]).is_dir():
            return
        # The command works in its output folder, so any write there has a relative path.
        if os.path.isabs(str(given[0])) and not str(given[0]).startswith(str(folder)):  # noqa: PTH117
            return
        if (number := next(writes)) == at or (number > at and fault == "lasting failure"):
            os.write(tell, b"x")
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, "No space left on device")

    sys.addaudithook(hook)
    os._exit(work())


def writing_alone(arguments):
    """Runs the command once, and returns a function that only writes the same results again, which is quick."""
    seen, write, render = {}, output.Output.write, output.render

    def remember(self, results):
        seen.update(output=self, results=results.combine([results]))
        return write(self, results)

    def work():
        try:
            write(seen["output"], seen["results"])
        except (InputError, OSError):
            return 2
        return 0

    output.Output.write = remember
    output.render = lambda *given: seen.get("page") or seen.setdefault("page", render(*given))
    assert command(*arguments) == 0
    return work


def main(before, links, speed, *arguments):
    together._HAS_LINKS = links == "links"
    folder = Path(before).with_name("tried")

    def reset():
        os.chdir(folder.parent)
        shutil.rmtree(folder, ignore_errors=True)
        os.chdir(shutil.copytree(before, folder, copy_function=os.link))

    reset()
    old, cached = contents(folder), set(folder.glob(f"{output.CACHE}/*"))
    if speed == "quick":
        work = writing_alone(arguments)
    else:
        work = partial(command, *arguments)
        assert work() == 0
    gc.disable()  # In a fork it would copy every page.
    found = {"old": old, "new": contents(folder), "tries": []}
    for fault in FAULTS:
        for at in count():
            reset()
            code, reached = interrupted(work, folder, fault, at)
            if not reached:
                break
            tried = {"fault": fault, "at": at, "code": code, "seen": contents(folder)}
            for record in ("settings.json", "t.settings.json"):
                together.finish_interrupted(Path(), record)
            litter = [*folder.glob(".robustrad-writing*"), *filter(Path.is_symlink, folder.rglob("*"))]
            tidy = not litter and all(map(Path.is_file, cached))
            found["tries"].append(tried | {"finished": contents(folder), "tidy": tidy})
    folder.with_name("found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
