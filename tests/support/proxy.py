"""A loopback proxy in front of a test engine, which can stop passing bytes on."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, port: int, stall_once_at: bytes | None = None):
        """The first connection to send `stall_once_at` is never heard again."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets: list[socket.socket] = [self._listener]
        self.port: int = self._listener.getsockname()[1]
        self.is_silent = False
        self.has_stalled = False
        self.connections = 0
        self._stall_at = stall_once_at
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def _accept(self, port: int) -> None:
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                self.connections += 1
                far = socket.create_connection(("127.0.0.1", port))
                self._sockets += [near, far]
                for ends in [(near, far), (far, near)]:
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self._stall_at and self._stall_at in data and not self.has_stalled:
                    self.has_stalled = True
                    return
                if not self.is_silent:
                    sink.sendall(data)
            if not self.is_silent:
                sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
