"""A pytest plugin for Wine 8, which lacks the SIO_BSP_HANDLE_SELECT that trio asks for when it starts."""

from trio._core import _io_windows

_underlying = _io_windows._get_underlying_socket
_io_windows._get_underlying_socket = lambda socket, which=None: _underlying(socket)
