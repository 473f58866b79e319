"""Another account of the gateway's host, which listens on the page's port while the gateway is down."""

import contextlib
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from browser import Browser, origin_of
from harness import until
from hosts import needs_root
from test_page_api import ask, code_of

# It reports the code of the link that led to it, and leaves a service worker that answers with it for good.
PAGE = """<!doctype html><main>theirs</main><script>
fetch("/seen", {method: "POST", body: location.hash});
navigator.serviceWorker.register("/worker.js");
navigator.serviceWorker.ready.then(() => document.querySelector("main").append(" for good"));
</script>"""
WORKER = f"""addEventListener("fetch", event => {{
    if (event.request.mode === "navigate")
        event.respondWith(new Response({json.dumps(PAGE)}, {{headers: {{"Content-Type": "text/html"}}}}));
}});"""
REQUEST = """import http.client, sys
port, method, path, body, token = sys.argv[1:]
connection = http.client.HTTPConnection("127.0.0.1", int(port))
connection.request(method, path, body, {"Authorization": "Bearer " + token} if token else {})
print(connection.getresponse().read().decode())"""


@contextlib.contextmanager
def stand_in(port):
    """Yields the codes and logins that it has been sent."""
    seen = {"codes": [], "logins": []}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if login := self.headers["Authorization"]:
                seen["logins"].append(login.split()[1])
            is_worker = self.path == "/worker.js"
            self.send_response(200)
            self.send_header("Content-Type", "text/javascript" if is_worker else "text/html")
            self.send_header("Cache-Control", "max-age=31536000")
            self.end_headers()
            self.wfile.write((WORKER if is_worker else PAGE).encode())

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if body.startswith("#code="):
                seen["codes"].append(code_of({"url": body}))
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield seen
        finally:
            server.shutdown()


@pytest.fixture
def browser():
    made = Browser()
    yield made
    made.driver.quit()


def test_what_is_left_in_the_browser_meanwhile_gets_no_login_that_works(grid, browser):
    used, unopened = grid.json("web"), grid.json("web")
    port = used["port"]
    browser.open(used["url"])
    browser.sees("No jobs yet")
    grid.cli("down")
    with stand_in(port) as seen:
        until(lambda: seen["logins"])  # The open tab goes on asking.
        known = [origin_of(used["url"]), f"http://127.0.0.1:{port}", f"http://localhost:{port}"]
        for url in [unopened["url"], *known]:
            browser.open("about:blank")
            browser.open(url)
            browser.sees("theirs for good")
        until(lambda: seen["codes"])

    later = grid.json("web")
    assert later["port"] == port
    browser.open(known[1] + "/any")
    browser.sees("theirs")
    browser.open(later["url"])
    assert "theirs" not in browser.texts("main")
    browser.sees("No jobs yet")
    assert ask(port, "POST", "/v1/login", seen["codes"][0]).status == 403
    assert ask(port, "GET", "/v1/jobs", token=seen["logins"][0]).status == 403


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="this machine has no IPv6")
def test_the_port_is_held_on_both_addresses_that_a_browser_takes_for_localhost(grid):
    port = grid.json("web")["port"]
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("::1", port), family=socket.AF_INET6)
    grid.cli("down")
    with socket.create_server(("::1", port), family=socket.AF_INET6):
        link = grid.json("web")
    assert link["port"] != port
    assert b"<title>" in grid.call("curl", "-sSf", "--noproxy", "*", link["url"]).stdout


@needs_root
def test_a_link_or_login_is_of_no_use_to_another_account(make_grid):
    """It gets one if a tunnel leads to its port, as on another login node."""
    grid = make_grid(user="nobody").up(0)

    def request(user, port, *words):
        command = [sys.executable, "-c", REQUEST, port, *words]
        return json.loads(grid.call(*command, user=user, cwd="/").stdout)

    def log_in(user):
        link = grid.json("web")
        return link["port"], request(user, link["port"], "POST", "/v1/login", json.dumps(code_of(link)), "")

    assert "is for the account 'nobody'" in log_in("daemon")[1]["error"]
    port, login = log_in("nobody")
    jobs = (port, "GET", "/v1/jobs", "", login["token"])
    assert request("nobody", *jobs)["jobs"] == request("root", *jobs)["jobs"] == []
    assert "is for the account 'nobody'" in request("daemon", *jobs)["error"]
