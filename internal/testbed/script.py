"""The other end of a Script."""

import json
import os
import sys
import traceback
from collections.abc import Callable


def serve[Request, Result](answer: Callable[[Request], Result]) -> None:
    # What a library prints, such as a progress bar, must not pass for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        try:
            reply = json.dumps({"result": answer(json.loads(line))})
        except BaseException:  # A panic in a Rust library is no Exception.
            reply = json.dumps({"error": traceback.format_exc()})
        print(reply, file=replies, flush=True)
    os._exit(0)
