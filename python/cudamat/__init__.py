"""The interface of cudamat 0.3, on anymat's engine: on the GPU if there is one, else on the CPU."""

from cudamat import cudamat as cudamat
from cudamat import learn as learn
from cudamat.cudamat import *  # noqa: F403
