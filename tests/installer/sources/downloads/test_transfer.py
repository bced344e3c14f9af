"""One file over a bad line."""

import _thread
import datetime
import gzip
import ipaddress
import os
import shutil
import signal
import ssl
import time
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from d4r_base.errors import Cancelled, D4rError
from d4r_installer.sources.downloads import connection, transfer
from support.vendor import DLLS, Fault, Vendor

DLL = DLLS["dlss"]


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that would have been slept."""
    slept = []
    monkeypatch.setattr(transfer, "time", SimpleNamespace(sleep=slept.append))
    return slept


def fetch(cache, vendor, progress=lambda step: None, **changes):
    return cache.fetch({"dlss": replace(vendor.pin("dlss"), **changes)}, progress=progress)["dlss"].read()


def failure(cache, vendor, **changes):
    with pytest.raises(D4rError) as error:
        fetch(cache, vendor, **changes)
    assert not any((cache.root / "sha256").iterdir())
    assert str(error.value).replace("\n", "").isprintable()
    return str(error.value)


def ranges(vendor):
    return [request.headers.get("Range") for request in vendor.requests]


def test_a_connection_that_always_drops_after_16_kib_is_resumed_to_the_end(cache, vendor, pauses):
    vendor.fail("dlss", *[Fault(drop_after=16384)] * 20)
    assert fetch(cache, vendor) == DLL
    assert ranges(vendor) == [None, *(f"bytes={start}-" for start in range(16384, len(DLL), 16384))]
    assert not pauses


def test_retries_are_bounded_and_the_error_says_what_to_import(cache, vendor, pauses):
    vendor.fail("dlss", *[Fault(drop_after=16384, ignore_range=True)] * 20)
    message = failure(cache, vendor)
    assert len(vendor.requests) == 1 + transfer.MAX_FAILURES
    assert sum(pauses) == 0.5 + 1 + 2 + 4
    for part in ("connection broke", vendor.url("dlss"), vendor.sha256("dlss"), "import"):
        assert part in message


def test_a_trickle_does_not_earn_endless_retries(cache, vendor, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_REQUESTS", 12)
    vendor.fail("dlss", *[Fault(drop_after=1)] * 20)
    assert "12 tries" in failure(cache, vendor)


def test_a_later_run_resumes_where_a_failed_one_stopped(cache, vendor):
    vendor.fail("dlss", Fault(drop_after=5000), Fault(404))
    assert "404" in failure(cache, vendor)
    assert fetch(cache, vendor) == DLL
    assert ranges(vendor) == [None, "bytes=5000-", "bytes=5000-"]


@pytest.mark.parametrize(
    ("faults", "requests"),
    [
        ([Fault(drop_after=5000), Fault(ignore_range=True)], 2),
        ([Fault(drop_after=5000, body=b"old" * 9000)], 2),
        ([Fault(drop_after=5000, body=b"old" * 9000, headers={"ETag": ""})], 3),
        ([Fault(drop_after=5000), Fault(headers={"Content-Range": "bytes 7-9/10"})], 3),
        ([Fault(drop_after=5000), Fault(drop_after=10, no_length=True)], 3),
        ([Fault(drop_after=5000, no_length=True)], 2),
        ([Fault(200, {"Content-Encoding": "gzip"}, gzip.compress(DLL))], 1),
        ([Fault(200)], 2),
    ],
    ids=[
        "range ignored",
        "changed",
        "changed untagged",
        "wrong range",
        "short",
        "no length",
        "gzip",
        "empty",
    ],
)
def test_an_unreliable_server_still_gives_the_right_file(cache, vendor, faults, requests):
    vendor.fail("dlss", *faults)
    assert fetch(cache, vendor) == DLL
    assert len(vendor.requests) == requests


@pytest.mark.parametrize("held", [DLL, DLL + b"more", b"rubbish"], ids=["whole", "longer", "other"])
def test_whatever_a_killed_run_left_does_no_harm(cache, vendor, held):
    with cache.reserve(vendor.sha256("dlss"), lambda step: None) as draft:
        draft.write_bytes(held)
    assert fetch(cache, vendor) == DLL


def test_a_slow_but_steady_transfer_outlasts_the_time_out_and_shows_progress(cache, vendor, monkeypatch):
    monkeypatch.setattr(transfer, "SILENCE", 2.0)
    vendor.fail("dlss", Fault(pause=0.1))
    steps = []
    assert fetch(cache, vendor, steps.append) == DLL
    assert len(vendor.requests) == 1
    assert any(0 < step.done < step.total for step in steps if step.total and step.in_bytes)
    assert steps[-1].done == steps[-1].total == len(DLL)


def test_silence_is_timed_out(cache, vendor, monkeypatch):
    monkeypatch.setattr(transfer, "SILENCE", 0.2)
    monkeypatch.setattr(transfer, "MAX_FAILURES", 1)
    vendor.fail("dlss", Fault(stall_after=0))
    assert "silent for 0.2 seconds" in failure(cache, vendor)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(cache, vendor, pauses, monkeypatch, as_date):
    monkeypatch.setattr(connection, "time", SimpleNamespace(time=lambda: 1000))
    vendor.fail("dlss", Fault(503, {"Retry-After": formatdate(1030, usegmt=True) if as_date else 30}))
    assert fetch(cache, vendor) == DLL
    assert sum(pauses) == 30


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault(404), "404 Not Found"),
        (Fault(429, {"Retry-After": 3600}), "a rate limit, and asks for a wait of 60 min"),
        (Fault(body=b"\r\n<!DOCTYPE html><title>Hotel Wi-Fi</title>"), 'a web page ("Hotel Wi-Fi")'),
        (Fault(body=b"MZ another build"), "not the pinned hash"),
        (Fault(headers={"Content-Length": 1 << 40}), "larger than the limit"),
        (Fault(302, {"Location": "file:///dlss"}), "not a usable HTTPS address"),
        (Fault(302, {"Location": "http://[::1"}), "not a usable HTTPS address"),
        (Fault(302, {"Location": "http://127.0.0.1:port/\x1b[2J"}), "not a usable HTTPS address"),
        (Fault(403, reason="\x1b[2J\x07\x9b1m"), "403 Forbidden."),
        (Fault(404, body=bytes(4096), no_length=True, endless=True), "404 Not Found"),
        (Fault(403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": "9" * 5000}), "about 60 min"),
    ],
)
def test_a_lasting_failure_is_named_and_not_retried(cache, vendor, fault, cause):
    vendor.fail("dlss", fault)
    assert cause in failure(cache, vendor)
    assert len(vendor.requests) == 1
    assert not any((cache.root / "partial").iterdir())


def test_a_body_of_unstated_length_is_capped(vendor, tmp_path):
    vendor.fail("dlss", Fault(no_length=True, pause=0.001))
    remote = transfer.Remote(vendor.url("dlss"), "a", 9000, "")
    with pytest.raises(D4rError, match="larger than the limit"):
        transfer.download(remote, tmp_path / "a", vendor.sha256("dlss"), lambda step: None)
    assert not (tmp_path / "a").exists()


def test_space_is_checked_before_the_body_is_read(cache, vendor, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10))
    assert "another drive" in failure(cache, vendor)


def test_a_cancelled_transfer_keeps_its_part(cache, vendor):
    def cancel(step):
        if step.done:
            raise Cancelled("Stopped.")

    vendor.fail("dlss", Fault(stall_after=4096))
    with pytest.raises(Cancelled, match="Stopped"):
        fetch(cache, vendor, cancel)
    assert fetch(cache, vendor) == DLL
    assert ranges(vendor)[1].startswith("bytes=")


def test_ctrl_c_does_not_wait_for_a_silent_server(cache, vendor, monkeypatch, request):
    def interrupt(step):
        if step.done == 1:
            _thread.interrupt_main()

    # A shell's background job starts with Ctrl+C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    monkeypatch.setattr(transfer, "SILENCE", 100_000)
    vendor.fail("dlss", Fault(stall_after=1))
    with pytest.raises(KeyboardInterrupt):
        fetch(cache, vendor, interrupt)


def test_redirects_are_followed_also_when_resuming(cache, vendor):
    vendor.fail("moved", *[Fault(302, {"Location": "/dlss"})] * 2)
    vendor.fail("dlss", Fault(drop_after=5000))
    assert fetch(cache, vendor, url=vendor.url("moved")) == DLL
    assert ranges(vendor) == [None, None, "bytes=5000-", "bytes=5000-"]


def test_a_redirects_body_is_never_read(cache, vendor):
    vendor.fail("dlss", Fault(302, {"Location": "/dlss"}, b"x", no_length=True, endless=True))
    assert fetch(cache, vendor) == DLL


@pytest.mark.parametrize(("sent", "asked"), [("caf\xe9", "caf%E9"), ("caf\xc3\xa9 au", "caf%C3%A9%20au")])
def test_a_location_is_followed_byte_for_byte(cache, vendor, sent, asked):
    vendor.serve(asked, DLL)
    vendor.fail("dlss", Fault(302, {"Location": sent}))
    assert fetch(cache, vendor) == DLL


def test_a_status_line_that_is_none_is_quoted_as_plain_text(cache, vendor):
    vendor.fail("dlss", *[Fault(1, reason="\x1b]0;title\x07")] * 9)
    assert "the connection failed" in failure(cache, vendor)


def test_a_redirect_loop_ends(cache, vendor):
    vendor.fail("dlss", *[Fault(302, {"Location": "/dlss"})] * 20)
    assert "redirects more than" in failure(cache, vendor)


def test_plain_http_is_refused_beyond_loopback_also_after_a_redirect(cache, vendor, monkeypatch):
    # The vendor's other name plays the remote host.
    monkeypatch.setattr(connection, "_is_loopback", lambda host: host == "127.0.0.1")
    remote = vendor.url("dlss").replace("127.0.0.1", "localhost")
    assert "is not an HTTPS address" in failure(cache, vendor, url=remote)
    vendor.fail("dlss", Fault(302, {"Location": remote}))
    assert "is not an HTTPS address" in failure(cache, vendor)
    assert len(vendor.requests) == 1


def test_only_loopback_counts_as_loopback():
    hosts = [
        "127.0.0.1",
        "127.8.0.1",
        "::1",
        "localhost",
        "localhost.invalid",
        "127.0.0.1.invalid",
        "192.0.2.1",
        "",
    ]
    assert list(filter(connection._is_loopback, hosts)) == hosts[:4]


def test_the_environments_proxy_is_used(cache, vendor, monkeypatch):
    with Vendor() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url(""))
        assert fetch(cache, vendor) == DLL
    assert [request.path for request in proxy.requests] == [vendor.url("dlss")]
    assert not vendor.requests


@pytest.mark.skipif(os.name == "nt", reason="the test cannot add to Windows' store")
def test_https_trusts_what_the_system_trusts_and_nothing_else(cache, tmp_path, monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(self_signed(tmp_path / "server.pem"))
    with Vendor(tls=context) as vendor:
        assert "certificate is not trusted" in failure(cache, vendor)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
        assert fetch(cache, vendor) == DLL


def self_signed(path):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    name = x509.Name.from_rfc4514_string("CN=vendor")
    start, end = (datetime.datetime.fromtimestamp(time.time() + days * 86400) for days in (-2, 2))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).add_extension(
        address, False
    )
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    return path
