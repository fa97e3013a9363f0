"""Every `CL_` constant, without the prefix."""

from ._codes import *  # noqa: F403
from ._enums import *  # noqa: F403
from ._values import *  # noqa: F403
