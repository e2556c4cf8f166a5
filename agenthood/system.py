"""Every call that differs between POSIX and Windows. Imports stay light: the hook wrapper uses this."""
# ruff: noqa: D103 (a function's contract is with its POSIX version, below)

import os
import sys
from collections.abc import Callable, Collection, Sequence

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from typing import Any

O_BINARY: int = getattr(os, "O_BINARY", 0)
CAN_FORK = sys.platform != "win32"  # without it, `spawn`, `wait`, `kill` and `become` are not to be called
KILLED = -9  # the return code after SIGKILL


def _nothing() -> None:
    return None


if sys.platform == "win32":
    import msvcrt

    _LOCK_OFFSET = 2**31 - 2  # Windows locks bar reads, so the locked byte lies past any data

    def lock(fd: int, *, shared: bool = False, wait: bool = True) -> None:
        _locking(fd, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK)

    def unlock(fd: int) -> None:
        _locking(fd, msvcrt.LK_UNLCK)

    def _locking(fd: int, mode: int) -> None:
        position = os.lseek(fd, 0, os.SEEK_CUR)
        os.lseek(fd, _LOCK_OFFSET, os.SEEK_SET)
        try:
            msvcrt.locking(fd, mode, 1)
        except PermissionError as error:
            raise BlockingIOError from error
        finally:
            os.lseek(fd, position, os.SEEK_SET)

    def at_fork(
        before: Callable[[], object] = _nothing,
        parent: Callable[[], object] = _nothing,
        child: Callable[[], object] = _nothing,
    ) -> None:
        return None

    def is_alive(pid: int) -> bool:
        import _winapi

        query_limited_information = 0x1000
        try:
            handle = _winapi.OpenProcess(query_limited_information, False, pid)
        except OSError:
            return False
        try:
            return _winapi.GetExitCodeProcess(handle) == _winapi.STILL_ACTIVE
        finally:
            _winapi.CloseHandle(handle)

    def machine_name() -> str:
        return os.environ.get("COMPUTERNAME", "")

    def relay_signals(send: Callable[[int], object], same_group: bool = True) -> list[int]:
        import signal

        received: list[int] = []  # the console interrupts the child by itself
        signal.signal(signal.SIGINT, lambda number, _: received.append(number))
        return received

    def end_like(returncode: int) -> None:
        os._exit(returncode)

    def detach(keep: Collection[int] = ()) -> bool:
        return True

    def spawn(command: Sequence[str], stdio: Sequence[int]) -> int:
        raise NotImplementedError

    def wait(pid: int) -> int:
        raise NotImplementedError

    def kill(pid: int, number: int = -KILLED) -> None:
        raise NotImplementedError

    def become(command: Sequence[str]) -> None:
        raise NotImplementedError

    OWN_GROUP = None

    def signal_group(leader: int, number: int) -> None:
        return None  # the console signals its processes by itself

    def stop_group(leader: int, force: bool = False) -> None:
        import subprocess

        if is_alive(leader):
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(leader)], capture_output=True)

    def set_blocking(fd: int, blocking: bool) -> bool:
        return True

    def ready(
        sources: Collection[int], sinks: Collection[int], seconds: float | None = None
    ) -> tuple[list[int], list[int]]:
        return list(sources), list(sinks)  # the read or write then does the waiting

    def widen_pipe(fd: int, size: int) -> None:
        return None

    def hung_up(fd: int) -> bool:
        return False

    def readable(sockets: Sequence[int], seconds: float | None = None) -> list[int]:
        import select

        return select.select(sockets, [], [], seconds)[0]

else:
    import fcntl

    def lock(fd: int, *, shared: bool = False, wait: bool = True) -> None:
        """Lock a file against other processes. Raises `BlockingIOError` rather than wait, if told to."""
        fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))

    def unlock(fd: int) -> None:
        """Closing is not enough: a child forked meanwhile would keep the lock."""
        fcntl.flock(fd, fcntl.LOCK_UN)

    def at_fork(
        before: Callable[[], object] = _nothing,
        parent: Callable[[], object] = _nothing,
        child: Callable[[], object] = _nothing,
    ) -> None:
        """Call these around each fork, where there are forks."""
        os.register_at_fork(before=before, after_in_parent=parent, after_in_child=child)

    def is_alive(pid: int) -> bool:
        """Whether a process exists."""
        try:
            os.kill(pid, 0)
        except OSError as error:
            return isinstance(error, PermissionError)
        return True

    def machine_name() -> str:
        """The name that tells this machine's process ids from another's."""
        return os.uname().nodename

    def relay_signals(send: Callable[[int], object], same_group: bool = True) -> list[int]:
        """Hand this process's signals to a child. The list fills as they arrive."""
        import signal

        received: list[int] = []

        def relay(number: int, _: object) -> None:
            received.append(number)
            if not (same_group and number in (signal.SIGINT, signal.SIGQUIT) and _in_foreground()):
                send(number)  # a key press reaches the whole group, and must not arrive twice

        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"):
            if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
                signal.signal(getattr(signal, name), relay)
        return received

    def _in_foreground() -> bool:
        try:
            with open("/dev/tty", "rb", buffering=0) as terminal:
                return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        except OSError:
            return False

    def end_like(returncode: int) -> None:
        """End as a child did: with its exit code, or by its signal. Exit handlers do not run."""
        if returncode < 0:
            import resource
            import signal

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the child's
            if -returncode != signal.SIGKILL:
                signal.signal(-returncode, signal.SIG_DFL)
            os.kill(os.getpid(), -returncode)
        os._exit(returncode if returncode >= 0 else 128 - returncode)

    def detach(keep: Collection[int] = ()) -> bool:
        """True in the process that should go on with background work, which nobody waits for.

        That is a forked child which has let go of all but the descriptors to `keep` or, where there
        is no fork, this process.
        """
        if os.fork():
            return False
        os.setsid()
        null = os.open(os.devnull, os.O_RDWR)
        for fd in {0, 1, 2}.difference(keep):
            os.dup2(null, fd)
        kept = sorted({2, 256, *(fd for fd in keep if fd > 2)})
        for index in range(1, len(kept)):
            os.closerange(kept[index - 1] + 1, kept[index])
        return True

    def spawn(command: Sequence[str], stdio: Sequence[int]) -> int:
        """Start a program on these three descriptors, without the time that importing subprocess takes."""
        import signal

        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if our parent ignores it, the exit code would be lost
        actions = [(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(stdio) if fd != target]
        restored = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores them, which a child would inherit
        return os.posix_spawnp(
            command[0], list(command), os.environ, file_actions=actions, setsigdef=restored
        )

    def wait(pid: int) -> int:
        """A spawned program's return code."""
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def kill(pid: int, number: int = -KILLED) -> None:
        """Signal a process, unless it is gone."""
        try:  # noqa: SIM105
            os.kill(pid, number)
        except ProcessLookupError:  # it has just ended
            pass

    def become(command: Sequence[str]) -> None:
        """Replace this process with a program."""
        import signal

        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvp(command[0], list(command))

    OWN_GROUP = 0  # `process_group` for a child that leads a group of its own

    def signal_group(leader: int, number: int) -> None:
        """Signal a child that leads its own group, and all that it started."""
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.killpg(leader, number)
        except (ProcessLookupError, PermissionError):  # macOS refuses for a group of zombies
            pass

    def stop_group(leader: int, force: bool = False) -> None:
        """End a child that leads its own group, and all that it started."""
        import signal

        signal_group(leader, signal.SIGKILL if force else signal.SIGTERM)

    def set_blocking(fd: int, blocking: bool) -> bool:
        """Whether the descriptor blocks now. Pipes always do on Windows."""
        os.set_blocking(fd, blocking)
        return blocking

    def ready(
        sources: Collection[int], sinks: Collection[int], seconds: float | None = None
    ) -> tuple[list[int], list[int]]:
        """Wait for some of these pipes to be readable or writable."""
        import select

        return select.select(sources, sinks, [], seconds)[:2]

    def widen_pipe(fd: int, size: int) -> None:
        """Where the system lets us."""
        if sys.platform == "linux":
            try:  # noqa: SIM105
                fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, size)
            except OSError:
                pass

    def hung_up(fd: int) -> bool:
        """Whether the reading end of a pipe or socket is closed."""
        import select

        watch = select.poll()
        watch.register(fd, select.POLLOUT)  # macOS reports nothing at all for an empty mask
        return any(events & (select.POLLERR | select.POLLHUP) for _, events in watch.poll(0))

    def readable(sockets: Sequence[int], seconds: float | None = None) -> list[int]:
        """Wait for some of these sockets to have data, or to close. `select` takes none past 1023."""
        import select

        watch = select.poll()
        for fd in sockets:
            watch.register(fd, select.POLLIN)
        return [fd for fd, _ in watch.poll(None if seconds is None else seconds * 1000)]


def forking() -> "Any":
    """The `multiprocessing` context whose processes start as copies of this one. It needs `CAN_FORK`."""
    import multiprocessing

    return multiprocessing.get_context("fork")


def belongs_to_another_user(path: str) -> bool:
    """Whether a file exists, and another user owns it. Never on Windows, where owners say little."""
    try:
        return sys.platform != "win32" and os.stat(path).st_uid != os.geteuid()
    except OSError:
        return False


def is_running(machine: str, pid: int) -> bool:
    """Whether a process that recorded these is known to be alive."""
    return machine == machine_name() and is_alive(pid)
