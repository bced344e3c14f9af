"""NVIDIA, AMD and GitHub on loopback: stand-in files, a request log and faults on demand."""

import hashlib
import json
import lzma
import os
import random
import struct
import threading
import zlib
from collections import defaultdict, deque
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from d4r_installer.sources.downloads.pin import Pin

FILE_NAMES = {
    "dlss": "nvngx_dlss.dll",
    "dlssd": "nvngx_dlssd.dll",
    "ngx": "_nvngx.dll",
    "denoiser": "amd_fidelityfx_denoiser_dx12.dll",
}
NGX_MEMBER = "Display.Driver/_nvngx.dll"
DLLS = {
    role: f"MZ stand-in for {role}\n".encode() + random.Random(role).randbytes(100_000) for role in FILE_NAMES
}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Request(NamedTuple):
    path: str
    headers: dict


class Fault(NamedTuple):
    """What goes wrong with one request."""

    status: int | None = None  # answer with this, `headers` and `body` instead of the file
    headers: tuple = ()
    body: bytes | None = None  # with no status: the file has changed to this
    drop_after: int | None = None  # close the connection after so many bytes
    stall_after: int | None = None  # fall silent after so many bytes
    pause: float = 0  # seconds between blocks of 4 KiB
    ignore_range: bool = False
    no_length: bool = False
    endless: bool = False  # send the body again and again
    reason: str | None = None  # the status line's own words


class Vendor:
    """Serves each role's DLL under the role's name, and the driver archive as `driver`."""

    def __init__(self, driver=os.name != "nt", tls=None):
        self.dlls = DLLS
        self.files = {**DLLS, "driver": driver_archive(DLLS["ngx"]) if driver else DLLS["ngx"]}
        self.requests = []
        self.releases, self.nightlies = [], []
        self.faults = defaultdict(deque)
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.vendor = self
        self._scheme = "https" if tls else "http"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.releases_url = self.url("releases")
        self.nightlies_url = self.url("nightlies")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, name):
        return f"{self._scheme}://127.0.0.1:{self._server.server_port}/{name}"

    def sha256(self, name):
        return sha256(self.files[name])

    def serve(self, name, data):
        self.files[name] = data
        return self.url(name)

    def pin(self, role):
        """What the installer would know about a role's file."""
        pin = Pin(FILE_NAMES[role], self.sha256(role), self.url(role), len(DLLS[role]), self.url("licence"))
        if role != "ngx":
            return pin
        if self.files["driver"] == DLLS["ngx"]:
            return replace(pin, url=self.url("driver"))
        return replace(pin, url=self.url("driver"), member=NGX_MEMBER, archive_sha256=self.sha256("driver"))

    def fail(self, name, *faults):
        """Spoil the next requests for a file, one fault each."""
        self.faults[name].extend(faults)

    def publish(self, archive, version="0.1.5", digest=True, nightly=False, **fields):
        """List a zip in a release. Without `digest`, a `.sha256` asset stands beside it."""
        data = archive.read_bytes()
        assets = [self._asset(archive.name, data)]
        if digest:
            assets[0]["digest"] = f"sha256:{sha256(data)}"
        else:
            assets.append(self._asset(f"{archive.name}.sha256", f"{sha256(data)}  {archive.name}\n".encode()))
        listing = self.nightlies if nightly else self.releases
        tag = f"v{version}" if version[0].isdigit() else version
        if not listing or listing[0]["tag_name"] != tag:
            listing.insert(0, {"tag_name": tag, "assets": [], **fields})
        listing[0]["assets"] += assets

    def pins_file(self, folder):
        """A file for `--pins` that points every role here."""
        pins = {role: {"url": self.url(role), "sha256": self.sha256(role)} for role in DLLS}
        pins["ngx"] |= {"url": self.url("driver"), "archive_sha256": self.sha256("driver")}
        path = folder / "pins.json"
        path.write_text(json.dumps({"schema": 1, "pins": pins}))
        return path

    def _asset(self, name, data):
        return {"name": name, "size": len(data), "browser_download_url": self.serve(name, data)}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        vendor = self.server.vendor
        vendor.requests.append(Request(self.path, dict(self.headers)))
        name = urlsplit(self.path).path[1:]  # as a proxy, it is asked for whole URLs
        fault = vendor.faults[name].popleft() if vendor.faults[name] else Fault()
        if name in ("releases", "nightlies") and not (fault.status or fault.body):
            status, headers, body = self._page(name, fault)
        elif fault.status or not (fault.body or name in vendor.files):
            status, headers, body = fault.status or 404, dict(fault.headers), fault.body or b""
        else:
            status, headers, body = self._file(fault.body or vendor.files[name], fault)
        self.send_response(status, fault.reason)
        length = {} if fault.no_length else {"Content-Length": len(body)}
        for header, value in {**length, **headers}.items():
            self.send_header(header, str(value))
        self.end_headers()
        body = body[: fault.drop_after][: fault.stall_after]
        step = 4096 if fault.pause else 1 << 20
        try:
            for start in range(0, len(body), step):
                self.wfile.write(body[start : start + step])
                vendor.closing.wait(fault.pause)
            while fault.endless and not vendor.closing.is_set():
                self.wfile.write(body)
        except OSError:
            return  # the client had seen enough
        if fault.stall_after is not None:
            vendor.closing.wait()

    def _page(self, name, fault):
        """GitHub lists 30 releases a page."""
        vendor, number = self.server.vendor, int(parse_qs(urlsplit(self.path).query).get("page", "1")[0])
        rest = getattr(vendor, name)[30 * (number - 1) :]
        link = {"Link": f'<{vendor.url(name)}?page={number + 1}>; rel="next"'} if rest[30:] else {}
        return 200, link | dict(fault.headers), json.dumps(rest[:30]).encode()

    def _file(self, data, fault):
        tag = f'"{zlib.crc32(data):08x}"'
        headers = {"ETag": tag, **dict(fault.headers)}
        asked = self.headers.get("Range")
        if not asked or fault.ignore_range or self.headers.get("If-Range", tag) != tag:
            return 200, headers, data
        start = int(asked.removeprefix("bytes=").rstrip("-"))
        if start >= len(data):
            return 416, headers, b""
        return 206, {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}", **headers}, data[start:]

    def log_message(self, *args):
        pass


def driver_archive(dll, member=NGX_MEMBER):
    """A self-extractor as NVIDIA's is: a stub with a decoy signature, then a 7z archive of one file."""
    packed = lzma.compress(dll, lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 16}])
    name = b"\0" + f"{member}\0".encode("utf-16-le")
    header = b"".join(
        (
            b"\x01\x04",  # the header and its streams
            b"\x06\x00\x01\x09" + _number(len(packed)) + b"\x00",  # one packed stream
            b"\x07\x0b\x01\x00\x01\x21\x21\x01\x08\x0c" + _number(len(dll)) + b"\x00",  # one LZMA2 block
            b"\x08\x0a\x01" + struct.pack("<I", zlib.crc32(dll)) + b"\x00\x00",  # its CRC
            b"\x05\x01\x11" + _number(len(name)) + name + b"\x00\x00",  # one file name
        )
    )
    start = struct.pack("<QQI", len(packed), len(header), zlib.crc32(header))
    signature = b"7z\xbc\xaf\x27\x1c\x00\x04"
    stub = (b"MZ stub " + signature).ljust(4096, b"\x01")
    return stub + signature + struct.pack("<I", zlib.crc32(start)) + start + packed + header


def _number(value):
    return b"\xff" + struct.pack("<Q", value)
