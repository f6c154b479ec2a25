"""A Python peer as a whole process: `script.py PEER TOLERANCE [--objective]`.

It imports what that peer needs, reads the data's file, and does the job in workload.pickle.
"""

import pickle
import sys
import warnings
from pathlib import Path

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    workload = pickle.loads(Path("workload.pickle").read_bytes())
    workload.load()
    peer = next(peer for peer in workload.peers() if peer.name == sys.argv[1])
    answer = peer.run(float(sys.argv[2]))
    if "--objective" in sys.argv:
        print(peer.score(answer))
