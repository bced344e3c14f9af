"""Cuts every test off from the user's files, the machine's GPU and all addresses but loopback."""

import ipaddress
import os
import signal
import socket
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

BUILD = Path(__file__).parents[1] / "build"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Compiled kernels are keyed by content, so all tests and runs can share them.
os.environ.setdefault("D4R_KERNEL_CACHE", str(BUILD / "kernel-cache"))
# Tests already run on every core, where the spinning threads of BLAS and PyTorch only get in the way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts a background job with Ctrl-C ignored, and the children that we interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder, on a machine with no GPU."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("XDG_", "HSA_", "HIP_", "ROCR_", "SUDO_")):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "LOCALAPPDATA", "APPDATA"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("D4R_SUITE_HOME", str(folder / "d4r-suite"))
    monkeypatch.setenv("D4R_SYSFS", str(folder / "sys"))
    return folder


@pytest.fixture(autouse=True)
def _no_wait_for_the_drive(monkeypatch):
    """A model of the disk judges the syncs. Child processes and test_real_faults.py still make real ones."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    if os.name == "nt":
        monkeypatch.setattr("d4r_installer.transaction.windows._flush_buffers", lambda handle: True)


@pytest.fixture(scope="session")
def _dead_end():
    """A proxy that notes what it was asked for and hangs up."""
    asked = []
    server = socket.create_server(("127.0.0.1", 0))

    def serve():
        while True:
            with server.accept()[0] as connection:
                asked.append(connection.recv(200).partition(b"\r\n")[0])

    threading.Thread(target=serve, daemon=True).start()
    return f"http://127.0.0.1:{server.getsockname()[1]}", asked


@pytest.fixture(autouse=True)
def _loopback_only(_dead_end, monkeypatch):
    """Fail a test that reaches for another address, itself or through a child process."""
    proxy, asked = _dead_end
    asked.clear()
    for name, value in (
        ("http_proxy", proxy),
        ("https_proxy", proxy),
        ("no_proxy", "127.0.0.1,localhost,::1"),
    ):
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *args, **kwargs):
        if not _is_loopback(host):
            asked.append(host)
            raise socket.gaierror(f"tests may not contact {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    yield
    assert not asked, f"the test reached beyond loopback: {asked}"


def _is_loopback(host):
    try:
        return host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
