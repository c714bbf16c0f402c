import subprocess
import sys

from tests.support.servers import CHECKOUT

PROGRAM = """
import gc, weakref
from assets.gc_tuning import few_full_collections, skip_the_imports

class Ring:
    def __init__(self):
        self.next = self

skip_the_imports()
with few_full_collections():
    lasting = [[] for _ in range(600_000)]
ring = weakref.ref(Ring())
more = [[] for _ in range(50_000)]
print(gc.get_freeze_count() > 400_000, gc.callbacks, ring())
"""


def test_garbage_is_collected_again_once_the_imports_have_been_left_out():
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=CHECKOUT, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True [] None\n", "")
