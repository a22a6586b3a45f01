"""What ends a process, and what does not."""

import socket

from tests.support import until


def test_a_hook_that_hangs_ends_the_process(rig):
    rig.define(shutdownGraceSeconds=1)
    process = rig.spawn("""
        consumer.on(lambda event, ctx: None)
        consumer.on_assign(lambda partitions: time.sleep(600))
    """)
    assert process.wait(20) == 1
    assert "`on_assign` hook failed" in process.log()


def test_sigterm_ends_a_process_whose_service_keeps_a_thread_running(rig):
    rig.define(shutdownGraceSeconds=2)
    rig.send([1])
    process = rig.spawn("""
        import threading
        threading.Thread(target=time.sleep, args=[600]).start()
        consumer.on(lambda event, ctx: None)
    """)
    rig.await_commit(1)
    process.terminate()
    assert process.wait(20) == 0


def test_off_the_data_path_a_mistyped_control_plane_address_stops_no_consumer(rig):
    rig.define()
    rig.approve()
    handler = "consumer.on(lambda event, ctx: None)"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/tÖwpath"
        process = rig.spawn(handler, TOWPATH_URL=url, TOWPATH_TOKEN="t")
        until(lambda: process.poll() is not None or "Reports do not reach" in process.log())
        assert process.poll() is None, process.log()
        rig.send([1])
        rig.await_commit(1)
