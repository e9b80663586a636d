"""A service whose workers do what a query's `note` asks. Its argument is settings, as JSON."""

import json
import os
import sys
import time
from pathlib import Path

from symshape.workers.lines import reply_to_some
from symshape.workers.worker import Setup

MEMORY_MB = 300
_kept = []


def work(lines, hurried):
    """It takes one line at a time, so that a fault belongs to that line."""
    match json.loads(lines[0].text).get("note"):
        case "die":
            os._exit(1)
        case "hang" if not hurried:
            time.sleep(3600)
        case "exhaust" if not hurried:
            _kept.append(b"x" * (MEMORY_MB << 20))
        case "swell":
            _kept.append(b"x" * (MEMORY_MB * 2 // 3 << 20))
        case {"until": path}:
            while not Path(path).exists():
                time.sleep(0.01)
    return reply_to_some(lines[:1], hurried)


if __name__ == "__main__":
    from symshape.server.run import listen, serve
    from symshape.server.settings import Settings

    settings = Settings(**json.loads(sys.argv[1]))
    serve(listen("127.0.0.1", 0, beyond_loopback=False), settings, Setup(work, MEMORY_MB))
