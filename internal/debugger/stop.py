"""Has gdb show the program's own frame when a finding or a signal stops it."""

import re

import gdb

RUNTIME = re.compile(r"__sanshift_|__asan|__ubsan|__msan|__sanitizer|_+interceptor_")
SYSTEM = re.compile(r"/(libc|libstdc\+\+|libgcc_s)\.so")


def is_programs(frame: gdb.Frame) -> bool:
    """sanshift-cc gives all of a program line tables, and the runtime has none."""
    return (
        frame.find_sal().symtab is not None
        and not RUNTIME.match(frame.name() or "")
        and not SYSTEM.search(gdb.solib_name(frame.pc()) or "")
    )


def show_culprit() -> None:
    frame = gdb.newest_frame()
    while frame is not None and not is_programs(frame):
        frame = frame.older()
    if frame is not None and frame != gdb.newest_frame():
        frame.select()
        gdb.execute("frame")


def on_stop(event: gdb.StopEvent) -> None:
    if isinstance(event, gdb.SignalEvent):
        show_culprit()


gdb.events.stop.connect(on_stop)
