"""Run a command, and add a last line to its output: its seconds, and its peak memory in megabytes.

This is a process of its own because Linux starts a child's peak memory at the size of its parent.
"""

import resource
import subprocess
import sys
import time

start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(f"\n{time.perf_counter() - start} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024}")
sys.exit(status)
