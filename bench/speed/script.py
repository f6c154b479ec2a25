"""A Python peer as a whole process: `script.py PEER TOLERANCE`.

It imports what that peer needs, reads the data's file, does the job in workload.pickle, and prints
the objective.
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
    print(peer.score(peer.run(float(sys.argv[2]))))
