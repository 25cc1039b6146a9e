"""A port is locked while it is open, and no longer."""

import os

import pytest

from mcutrain import LinkError
from mcutrain.device.serial_port import SerialPort


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_closed_port_is_free_though_a_child_process_inherited_it():
    ends = os.openpty()
    name = os.ttyname(ends[1])
    port = SerialPort(name, 115_200)
    inherited = os.dup(port._port.fileno())  # as a child holds it between fork and exec
    try:
        with pytest.raises(LinkError, match="in use by another program"):
            SerialPort(name, 115_200)
        port.close()
        SerialPort(name, 115_200).close()
    finally:
        for descriptor in (inherited, *ends):
            os.close(descriptor)
