"""The cases. Each module is a feature, and each case names its section with `pytest.mark.spec`."""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{helper}" for helper in ("common", "raw", "scene")))
