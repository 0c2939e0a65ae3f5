"""Programs that must print the same, and end alike, with and without Blockpipe."""

import atexit
import ctypes
import os
import pickle
import subprocess
import sys
import threading
import warnings


def pickled_exit():
    pickle.loads(pickle.dumps(os._exit))(5)


def warning_between_forks():
    for _ in range(3):
        warnings.warn("shown once", stacklevel=1)
        os.waitpid(os.fork() or os._exit(0), 0)


def cleared_exit_handlers():
    atexit._clear()
    threading.Thread(target=threading.Event().wait, daemon=True).start()


def code_before_exec():
    print({subprocess.call(["true"], preexec_fn=os.getpid) for _ in range(10)})


def short_threads_and_code():
    results = []

    def work(number):
        results.append(eval(f"(lambda n: sum(i for i in range(n)))({number})"))

    for _ in range(20):
        threads = [threading.Thread(target=work, args=[number]) for number in range(10)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    print(sum(results))


def events_from_an_extension():
    """As Cython's profiling fires them: for code that has no frame, at offsets of its own."""
    if sys.version_info < (3, 13):
        return
    api, events = ctypes.pythonapi, sys.monitoring.events
    for name, event in ("PyStart", events.PY_START), ("PyResume", events.PY_RESUME):
        state, version = ctypes.create_string_buffer(2), ctypes.c_uint64()
        kinds = bytes([event.bit_length() - 1])
        api.PyMonitoring_EnterScope(state, ctypes.byref(version), kinds, ctypes.c_ssize_t(1))
        for code in "not code", pickled_exit.__code__:
            getattr(api, f"_PyMonitoring_Fire{name}Event")(state, ctypes.py_object(code), 1 << 29)


if "recorded" in sys.argv:
    import blockpipe

    blockpipe.record(os.devnull, counts="blocks", interval=0.0001)
globals()[sys.argv[1]]()
