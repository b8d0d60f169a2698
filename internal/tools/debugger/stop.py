"""Has gdb show the program's own frame when a finding, a signal or the time limit stops it."""

import contextlib
import os
import re
import signal
import threading

import gdb

RUNTIME = re.compile(r"__sanshift_|__asan|__ubsan|__msan|__sanitizer|_+interceptor_")
SYSTEM = re.compile(r"/(libc|libstdc\+\+|libgcc_s|ld-linux[^/]*)\.so")


# By address, with an empty name for the program: the files that gdb would not find by itself.
libraries: dict = {}


def library_at(pc: int) -> str:
    return gdb.solib_name(pc) or libraries.get(max((base for base in libraries if base <= pc), default=None), "")


def find_libraries() -> None:
    """Before release 10, QEMU's x86-64 does not say that it is Linux, so gdb does not read the loader's list."""
    if gdb.selected_inferior().connection.type != "remote" or (not libraries and "0x" in gdb.execute("info sharedlibrary", to_string=True)):
        return
    word = lambda address: int(gdb.parse_and_eval(f"*(unsigned long *){address}"))
    loader = re.search(r"AT_BASE .* (0x\w+)", gdb.execute("info auxv", to_string=True))
    if not loader:
        return

    def add(base: int, path: str) -> None:
        if base not in libraries and (not path or os.path.exists(path)):
            libraries[base] = path
            if path:
                gdb.execute(f'with confirm off -- add-symbol-file -o {base} "{path}"', to_string=True)

    add(int(loader[1], 0), gdb.parameter("sysroot").rstrip("/") + "/lib64/ld-linux-x86-64.so.2")
    entry = word(int(gdb.parse_and_eval("(unsigned long)&_r_debug")) + 8)
    while entry:
        add(word(entry), gdb.parse_and_eval(f"*(char **){entry + 8}").string())
        entry = word(entry + 24)


def is_ours(frame: gdb.Frame) -> bool:
    """All of our own runtime lies in one section. A stock sanitizer's is known by its names."""
    if RUNTIME.match(frame.name() or "") or library_at(frame.pc()).endswith("/.sanshift-runtime"):
        return True
    # A call that never returns may be the last instruction of its section.
    pc = frame.pc() - (frame.newer() is not None and frame.newer().type() == gdb.NORMAL_FRAME)
    return " in section sanshift_text" in gdb.execute(f"info symbol {pc:#x}", to_string=True)


rust_sources = ""
panics: list = []


def follow_rust(sources: str) -> None:
    """Stops where a panic begins, since its stack is gone by the time that it ends the program."""
    global rust_sources
    rust_sources = sources
    with contextlib.suppress(gdb.error):  # a variant with a stock runtime notes no panics
        gdb.execute("info address __sanshift_note_panic", to_string=True)
        panics.append(gdb.Breakpoint("__sanshift_note_panic", internal=True))
        panics[0].silent = True


def is_of_rust(frame: gdb.Frame) -> bool:
    source = frame.find_sal().symtab
    return source is not None and re.search(rust_sources, source.fullname()) is not None


def is_programs(frame: gdb.Frame) -> bool:
    """sanshift-cc gives all of a program line tables. One without source may have none."""
    return (
        (frame.find_sal().symtab is not None or gdb.selected_inferior().connection.type == "remote")
        and frame.type() != gdb.SIGTRAMP_FRAME
        and not is_ours(frame)
        and not is_of_rust(frame)
        and not SYSTEM.search(library_at(frame.pc()))
    )


class WithoutRuntime:
    """`backtrace -no-filters` shows what this leaves out."""

    name = "sanshift"
    priority = 100
    enabled = True

    def filter(self, frames):
        return (frame for frame in frames if not is_ours(frame.inferior_frame()))


def past_panic_hook() -> gdb.Frame:
    """A hook for panics may be the program's own, but is not what has panicked."""
    frame = gdb.newest_frame()
    while frame is not None and "panic_with_hook" not in (frame.name() or ""):
        frame = frame.older()
    return frame or gdb.newest_frame()


def show_culprit(frame: gdb.Frame) -> None:
    while frame is not None and not is_programs(frame):
        frame = frame.older()
    if frame is not None and frame != gdb.newest_frame():
        frame.select()
        gdb.execute("frame")


# Set at the first stop, after which the time is the user's.
stopped = threading.Event()
hung_after = 0.0


def limit_time(seconds: float, emulator: int = 0) -> None:
    """Stops the program's first run by a signal that it cannot block. gdb does not pass that on."""

    def stop_later(pid: int) -> None:
        global hung_after
        if not stopped.wait(seconds):
            hung_after = seconds
            os.kill(pid, signal.Signals(16) if emulator else signal.SIGSTOP)  # QEMU reports no SIGSTOP

    def begin(_event: gdb.ThreadEvent) -> None:
        pid = emulator or gdb.selected_inferior().pid
        if pid > 0:
            gdb.events.cont.disconnect(begin)
            # gdb's own thread has to get all of its signals.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            threading.Thread(target=stop_later, args=(pid,), daemon=True).start()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    stopped.clear()
    if seconds > 0:
        gdb.execute("handle SIGSTOP nopass", to_string=True)
        gdb.events.cont.connect(begin)


def on_stop(event: gdb.StopEvent) -> None:
    global hung_after
    stopped.set()
    find_libraries()
    if hung_after:
        print(f"sanshift: the program still runs after {hung_after:g}s, and was stopped here: `continue` goes on, and --timeout sets the limit")
        hung_after = 0.0
    if isinstance(event, gdb.SignalEvent):
        show_culprit(gdb.newest_frame())
    elif isinstance(event, gdb.BreakpointEvent) and event.breakpoint in panics:
        print("sanshift: a panic begins here: `continue` goes on, in case the program catches it")
        show_culprit(past_panic_hook())


gdb.events.stop.connect(on_stop)
gdb.events.exited.connect(lambda _event: stopped.set())
gdb.frame_filters[WithoutRuntime.name] = WithoutRuntime()
