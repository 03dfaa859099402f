from opreg.raw_ops import *  # noqa: F403
