"""A game that does what its match's context says: troubled_game.py PORT

players   Each joins by a line of the log. The first leaves halfway.
lines     It prints as many, each of `width` bytes.
trouble   spin, leak or deaf. With `core`, it runs on that core alone and at the usual priority.
seconds   Then it ends the match, or with `crash` dies of SIGSEGV.

The variable LOAD is the share of a core that it uses in any match, and THREADS is how many idle threads it has.
"""

import contextlib
import http.client
import json
import os
import signal
import socket
import sys
import threading
import time

TICK = 0.05


def call(method, path):
    agent = http.client.HTTPConnection("127.0.0.1", int(os.environ["AGONES_SDK_HTTP_PORT"]))
    agent.request(method, path)
    return json.load(agent.getresponse())


def take_precedence():
    """Other tests run on this machine, and must not be what starves it. Only root may."""
    with contextlib.suppress(OSError):
        os.nice(-20)
        with open("/proc/self/autogroup", "w") as group:
            group.write("-20")


def work(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def play(match, port):
    trouble, players, seconds = match.get("trouble"), match.get("players", []), match.get("seconds", 0)
    if "core" in match:
        os.sched_setaffinity(0, {match["core"]})
    elif seconds > 0:
        take_precedence()
    for player in players:
        print(f"{player} joined")
    for number in range(match.get("lines", 0)):
        print(f"line {number} ".ljust(match.get("width", 0), "."))
    hoard, leavers, began = [], players[:1], time.monotonic()
    while (played := time.monotonic() - began) < seconds:
        if leavers and played > seconds / 2:
            print(f"{leavers.pop()} left")
        while trouble == "leak" and len(hoard) < played * 80:
            hoard.append(b"x" * 2**20)
        try:
            while trouble != "deaf":
                port.recv(2048)
        except BlockingIOError:
            pass
        work(TICK * float(os.environ.get("LOAD", 0)))
        if trouble != "spin":
            time.sleep(TICK)
    if match.get("crash"):
        print("the last words", file=sys.stderr)
        os.kill(os.getpid(), signal.SIGSEGV)


def main():
    sys.stdout.reconfigure(line_buffering=True)
    port = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    port.bind(("0.0.0.0", int(sys.argv[1])))
    port.setblocking(False)
    for _ in range(int(os.environ.get("THREADS", 0))):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    print("loading the map")
    call("POST", "/ready")
    while not (sessions := call("GET", "/v1/sessions")["sessions"]):
        time.sleep(2 * TICK)
    context = sessions[0]["context"] or {}
    play({} if "roster" in context else context, port)  # The matchmaker's has keys of its own.


main()
