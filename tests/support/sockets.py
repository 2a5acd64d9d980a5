"""Workers that xdist reaches as it would those of another machine."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager


@contextmanager
def socket_workers(count, folder, env=None):
    """xdist's options for this many workers on loopback, which work in `folder`."""
    with ExitStack() as stack:
        options = []
        for _ in range(count):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            serve = (
                "import execnet, socket, sys; from execnet.script import socketserver as server; "
                "server.execmodel = execnet.gateway_base.get_execmodel('thread'); "
                "server.startserver(socket.socket(fileno=int(sys.argv[1])))"
            )
            argv = [sys.executable, "-c", serve, str(listener.fileno())]
            server = subprocess.Popen(argv, pass_fds=[listener.fileno()], env=env, stdout=subprocess.DEVNULL)
            stack.callback(server.wait)
            stack.callback(server.kill)
            options += ["--tx", f"socket=127.0.0.1:{listener.getsockname()[1]}//chdir={folder}"]
        yield ["--dist", "load", *options]
