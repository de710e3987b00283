from .calls import GPU_CALLS, OTHER_NAMES, SAMPLES, TABLES, call, growing
from .draws import draw_call, faults
from .reference import oracle
