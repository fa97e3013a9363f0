"""Every `CL_` constant, without the prefix."""

from .codes import *  # noqa: F403
from .enums import *  # noqa: F403
from .values import *  # noqa: F403
