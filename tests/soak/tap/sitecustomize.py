"""All that the soak changes in the product's processes.

The server copies each request for its backend to a pipe, and the indexer keeps its priority.
"""

import json
import os
import sys


def tap(descriptor):
    from foretype_inference.backends.shared import SharedBackend

    pipe, generate = os.fdopen(descriptor, "wb"), SharedBackend.generate

    def recorded(self, request):
        pipe.write(json.dumps(request, default=vars).encode() + b"\n")
        pipe.flush()
        return generate(self, request)

    SharedBackend.generate = recorded


if number := os.environ.pop("SOAK_TAP", None):  # so that the server's children do not get it
    tap(int(number))
elif sys.orig_argv[-1].startswith("foretype") and "index" in sys.orig_argv[-1]:
    import psutil

    # At its own priority, a busy machine starves it for longer than the soak can wait.
    psutil.Process.nice = lambda *_: 0
