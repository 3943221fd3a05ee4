"""A load balancer on loopback. Connections take turns among the replicas that accept them."""

import itertools
import re
import socket
import socketserver
import threading
from collections import defaultdict
from contextlib import suppress

REQUEST = re.compile(rb"(?:GET|POST|PUT) (/[^ ?]*)\S* HTTP/1\.1\r\n")


class Balancer:
    def __init__(self):
        self.ports = []
        self.served = defaultdict(set)  # the ports that got a request, by the last part of its path
        self._turn = itertools.count()
        self._server = socketserver.ThreadingTCPServer(
            ("127.0.0.1", 0), lambda client, *_: self._relay(client)
        )
        self._server.daemon_threads = True
        self._server.socket.listen(256)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _relay(self, client):
        first = next(self._turn) % len(self.ports)
        for port in self.ports[first:] + self.ports[:first]:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)) as replica:
                answers = threading.Thread(target=self._pump, args=(replica, client, port), daemon=True)
                answers.start()
                self._pump(client, replica, port)
                answers.join()
                return

    def _pump(self, source, sink, port):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if request := REQUEST.match(data):
                    self.served[request[1].decode().rpartition("/")[2]].add(port)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
