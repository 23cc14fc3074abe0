"""A set of files is replaced whole or not at all."""

import errno
import itertools
import os

import pytest

from gpucorcon import InputError
from gpucorcon.reporting import output


def held(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    ("call", "step"), [*(("fsync", n) for n in range(7)), *(("replace", n) for n in range(6))]
)
def test_a_fault_at_any_step_leaves_the_old_set(tmp_path, monkeypatch, call, step, fault):
    old = dict.fromkeys(("a", "b", "stale"), "old")
    output.write_all({tmp_path / name: text for name, text in old.items()}, False)
    real, count = getattr(os, call), itertools.count()

    def failing(*args):
        now = held(tmp_path)  # what a kill at this moment would leave
        assert len({text for name, text in now.items() if "." not in name}) < 2
        in_sight = {name.split(".")[0] for name, text in now.items() if text == "old"}
        assert in_sight == set(old) or call == "fsync"  # the last fsync comes after the renames
        if next(count) == step:
            raise fault
        return real(*args)

    monkeypatch.setattr(os, call, failing)
    new = {tmp_path / name: "new" for name in "abc"} | {tmp_path / "stale": None}
    with pytest.raises(InputError if isinstance(fault, OSError) else KeyboardInterrupt):
        output.write_all(new, True)
    assert held(tmp_path) == old
    assert output.write_all(new, True) == [tmp_path / name for name in "abc"]
    assert held(tmp_path) == dict.fromkeys("abc", "new")


def killed_at(step, call):
    """Make the call in a process that dies at this change to the disk. Says whether it did."""
    if not (pid := os.fork()):
        count = itertools.count()

        def dying(real):
            return lambda *args: os._exit(9) if next(count) == step else real(*args)

        try:
            os.replace, os.unlink = dying(os.replace), dying(os.unlink)
            call()
        finally:
            os._exit(0)
    return bool(os.waitpid(pid, 0)[1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_kill_at_any_step_the_next_run_finds_a_whole_set(tmp_path):
    old = dict.fromkeys(("a", "sub/b", "stale"), "old")
    new = dict.fromkeys(("a", "sub/b", "c"), "new")
    outcomes = []
    for step in itertools.count():
        folder = tmp_path / str(step)
        output.write_all({folder / name: text for name, text in old.items()}, False)
        files = {folder / name: text for name, text in (new | {"stale": None}).items()}
        if not killed_at(step, lambda files=files: output.write_all(files, True)):
            break
        folder = folder.rename(tmp_path / f"moved {step}")
        killed_at(step % 5, lambda folder=folder: output.recover(folder / "sub/b"))
        with pytest.raises(InputError, match="exists"):
            output.check(folder / "a", False)
        found = (path for path in folder.rglob("[!.]*") if path.is_file())
        outcomes.append({path.relative_to(folder).as_posix(): path.read_text() for path in found})
    assert all(outcome in (old, new) for outcome in outcomes)
    assert (outcomes[0], outcomes[-1]) == (old, new)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o666])
@pytest.mark.parametrize("names", ["a", "ab"])
def test_permissions_are_kept(tmp_path, mode, names):
    output.write(tmp_path / "a", "old", False).chmod(mode)
    output.write_all({tmp_path / name: "new" for name in names}, True)
    assert (tmp_path / "a").stat().st_mode & 0o777 == mode
    assert held(tmp_path) == dict.fromkeys(names, "new")


def test_nothing_goes_unasked_and_a_link_keeps_its_file(tmp_path):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "file")
    with pytest.raises(InputError, match="link exists"):
        output.write_all({tmp_path / "new": "new", tmp_path / "link": None}, False)
    output.write_all({tmp_path / "link": None}, True)
    assert held(tmp_path) == {"file": "mine"}
