"""The web example, on loopback, and the code in the docs."""

import contextlib
import json
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from tests.engine.support import CHECKOUT


@contextlib.contextmanager
def serving(state):
    make_server = runpy.run_path(str(CHECKOUT / "examples" / "serve_visitors.py"))["make_server"]

    def post(path, body=""):
        with contextlib.closing(HTTPConnection(*server.server_address, timeout=30)) as connection:
            connection.request("POST", path, body)
            response = connection.getresponse()
            return response.status, json.load(response)

    with make_server(state, port=0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield post
        finally:
            server.shutdown()


def test_the_server_learns_and_outlives_a_restart(tmp_path):
    def report(chosen):
        walk = [chosen["page"], *["story"] * 4 * (chosen["page"] == "news")]
        return json.dumps({"play": chosen["play"], "walk": walk})

    def visit(_):
        return post("/observe", report(post("/select")[1]))[0]

    with serving(tmp_path / "site.state") as post, ThreadPoolExecutor(4) as pool:
        assert set(pool.map(visit, range(120))) == {200}
        pending = post("/select")[1]
        for body in "", "[]", "{}", json.dumps({"play": pending["play"], "walk": ["nowhere"]}):
            assert post("/observe", body)[0] == 400
        assert post("/other")[0] == 404
    with serving(tmp_path / "site.state") as post:
        assert post("/observe", report(pending)) == (200, {"walks": 121})
        assert post("/observe", report(pending))[0] == 400
        assert post("/select")[1]["page"] == "news"
