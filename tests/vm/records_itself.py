"""Usage: records_itself.py TRACE [PTRACER]

Names that ptracer, and records itself as the notebook does. It prints the status of
`seep snapshot`, and waits for the end of its input.
"""

import ctypes
import sys

from seep import program
from seep.recording import Recording, load_shim

PR_SET_PTRACER = 0x59616D61
ANYONE = -1

for ptracer in map(int, sys.argv[2:]):
    if ptracer != ANYONE:  # Linux does not tell, so the shim has to see this one
        load_shim()
    assert ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(ptracer), 0, 0, 0) == 0
recording = Recording(sys.argv[1])
status = program.run("snapshot", recording.folder).returncode
recording.stop()
print(status, flush=True)
sys.stdin.read()
