"""Plays the scene that its argument names against the mock driver. Each comment names a line for the test."""

import ctypes
import os
import select
import signal
import sys
import time
import timeit

gpu = ctypes.CDLL(os.environ["MOCK_RUNTIME"])
gpu.allocate.restype = gpu.end_capture.restype = ctypes.c_uint64
word = ctypes.c_uint64
MIB = 1 << 20


def launch(name, data, number=1, member=0, grid=1, stream=0):
    return lambda: gpu.launch(name.encode(), word(data), number, word(member), grid, stream)


def tensor(address, size):
    return lambda: gpu.tell_pool(word(address), ctypes.c_int64(size))


# The lambdas above belong to no file of the user's, as a framework's functions do not.
for helper in (launch, tensor):
    constants = tuple(c.replace(co_filename="/site-packages/lib.py") if hasattr(c, "co_code") else c for c in helper.__code__.co_consts)
    helper.__code__ = helper.__code__.replace(co_consts=constants)


def churn(segment, steps):
    for step in range(steps):
        tensor(segment + 512 * (step % 64), 512)()
        launch("busy_kernel", segment)()
        tensor(segment + 512 * (step % 64), -512)()


def late_free(steps="10", edited=""):
    small = gpu.allocate(2 * MIB)
    table = gpu.allocate(64 * MIB)
    tensor(table, 64 * MIB)()  # table
    gpu.begin_capture()
    tensor(small + MIB, 1024)()  # temporary
    launch("gather_kernel", table + 16, 64, small + MIB, stream=1)()  # gather
    launch("reduce_kernel", small + MIB, stream=1)()  # reduce
    tensor(small + MIB, -1024)()
    graph = word(gpu.end_capture())
    gpu.replay(graph)
    tensor(table, -64 * MIB)()  # replaced
    churn(small, int(steps))
    gpu.release(word(table))  # emptied
    if edited:
        gpu.edit(graph)
    for _ in range(10):
        gpu.replay(graph)  # replay
    failed = gpu.synchronize()  # noticed
    gpu.release(word(small))
    sys.exit(bool(failed))


def bad_index(other_grid="2", wait=""):
    data = gpu.allocate(MIB)
    launch("lookup_kernel", data, grid=int(other_grid), stream=1)()  # positions
    if wait:
        gpu.wait_for(1, 2)
        gpu.wait_for(2, -1)
    launch("lookup_kernel", data, grid=0)()  # refused
    launch("lookup_kernel", data, -1, grid=8)()  # tokens
    gpu.release(word(gpu.allocate(MIB)))
    sys.exit(3)


def harmless_frees():
    """The fault is a wild pointer. What else is freed is no use after free."""
    segment, gone = gpu.allocate(MIB), gpu.allocate(MIB)
    gpu.release(word(gone))
    tensor(segment, 512)()
    tensor(segment, -512)()
    launch("wild_kernel", segment, 1, gone)()  # wild
    launch("wild_kernel", 16, 1, gone)()  # wild
    gpu.release(word(segment))
    sys.exit(1)


def freed_after_launch():
    data = gpu.allocate(MIB)
    launch("lookup_kernel", data + MIB, 1, data)()  # overrun
    gpu.release(word(data))
    sys.exit(1)


def end_pointer():
    data, neighbour = gpu.allocate(MIB), gpu.allocate(MIB)
    gpu.release(word(neighbour))
    gpu.launch_by_lookup(word(data), word(neighbour))  # range
    sys.exit(1)


def only_allocates():
    gpu.allocate(MIB)
    time.sleep(60)


def reloaded():
    data = gpu.allocate(MIB)
    launch("first_kernel", data)()
    gpu.reload(b"first_kernel")
    launch("first_kernel", data, -1)()  # reloaded
    sys.exit(1)


def server():
    launch("lookup_kernel", gpu.allocate(MIB), -1)()  # request
    print("serving", flush=True)
    sys.stdin.read()


def lost_error(pause):
    """Prints what two waits return, after a pause in which trace-triage may have moved the dump."""
    launch("lookup_kernel", gpu.allocate(MIB), -1)()  # lost
    time.sleep(float(pause))
    print(gpu.synchronize(), gpu.synchronize())


def late_fault(then):
    launch("last_store", 16)()  # stored
    gpu.synchronize()
    if then == "reset":
        gpu.reset()
    if then == "again":
        launch("last_store", gpu.allocate(MIB))()  # innocent
    if then == "poll":
        while not (error := gpu.synchronize()):
            pass
        print("error", error)


def idle():
    data = gpu.allocate(MIB)
    for each in signal.SIGUSR1, signal.SIGUSR2:
        signal.signal(each, lambda number, _: os.write(1, f"got {signal.Signals(number).name[3:]}\n".encode()))
    launch("quick_kernel", data)()  # quick
    gpu.synchronize()
    print("ready", os.getpid(), flush=True)
    while True:  # Python runs a handler only between statements, and a read might not be interrupted.
        if select.select([sys.stdin], [], [], 0.05)[0]:
            churn(data, int(sys.stdin.readline()))
            print("done", flush=True)


def rank(collectives):
    """It joins some collectives. The last of three is stuck, since another rank makes only two."""
    data, me = gpu.allocate(MIB), 3 - int(collectives)
    os.environ.update(RANK=str(me), WORLD_SIZE="2")  # as a worker of mp.spawn does
    for i in range(int(collectives)):
        gpu.collective(i == 2, me, 2)  # collective
    if collectives == "3":
        launch("nccl_forever", data, stream=2)()  # stuck
        gpu.wait_for(2, 0)
        launch("after_kernel", data)()  # after
        gpu.copy()  # blocked
    gpu.collective(False, 0, 1)  # subgroup
    time.sleep(60)


def one_stuck_kernel():
    data = gpu.allocate(MIB)
    launch("quick_kernel", data)()
    gpu.synchronize()
    launch("nccl_forever", data)()  # alone
    gpu.copy()


def pause_then_fault():
    launch("quick_kernel", gpu.allocate(MIB))()
    gpu.synchronize()
    time.sleep(2)
    launch("wild_kernel", 16)()
    gpu.synchronize()
    time.sleep(3)
    sys.exit(1)


def forgotten_stuck_kernel():
    data = gpu.allocate(MIB)
    launch("nccl_forever", data, stream=2)()
    for _ in range(6000):
        launch("quick_kernel", data, stream=1)()
        gpu.wait_for(1, -1)
    time.sleep(60)


def graphs_come_and_go():
    data = gpu.allocate(MIB)
    for _ in range(800):
        gpu.begin_capture()
        for _ in range(100):
            launch("node_kernel", data, stream=1)()
        gpu.destroy(word(gpu.end_capture()))
    gpu.release(word(data))
    late_free()


def timed(work):
    """Prints the least time of a call, in nanoseconds."""
    data = gpu.allocate(MIB)
    gpu.begin_capture()
    launch("node_kernel", data, stream=1)()
    graph = word(gpu.end_capture())
    call = {"launch": launch("busy_kernel", data), "graph": lambda: gpu.replay(graph), "tensor": tensor(data, 512)}[work]
    print(min(timeit.repeat(call, number=2000, repeat=200)) / 2000 * 1e9)


gpu.start()
globals()[sys.argv[1]](*sys.argv[2:])
