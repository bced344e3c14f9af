"""One HTTP request: HTTPS only, with the system's proxies and trust store, and errors in two kinds.

This is the only module that imports requests, which is slow to load.
"""

import ipaddress
import re
import ssl
import string
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import responses
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter

from d4r_base.version import __version__
from d4r_installer.transaction.content import CHUNK

MAX_REDIRECTS = 10
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}


class TransferFailure(Exception):
    """Why a request failed, as a clause that may quote the server."""

    def __init__(self, cause: str, id: str) -> None:
        super().__init__(cause)
        self.id = id


class PassingFailure(TransferFailure):
    """A failure worth another try. `wait` is the pause in seconds that the server asked for."""

    def __init__(self, cause: str, id: str = "download.connection", wait: float | None = None) -> None:
        super().__init__(cause, id)
        self.wait = wait


@contextmanager
def get(url: str, headers: Mapping[str, str], silence: float) -> Iterator[requests.Response]:
    """A streamed response. Network errors, in the block too, become a `TransferFailure`."""
    # Offsets count the file's own bytes, so a compressed transfer could not be resumed.
    common = {"User-Agent": f"d4r-suite/{__version__}", "Accept-Encoding": "identity"}
    try:
        with _Session() as session, _follow(session, url, {**common, **headers}, silence) as response:
            _check_status(response)
            yield response
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise _explain(error, silence) from error


def body(response: requests.Response) -> Iterator[bytes]:
    """The bytes as they arrive, so that a slow line shows progress and a broken one loses nothing."""
    while chunk := response.raw.read1(CHUNK, decode_content=True):
        yield chunk


def number_in(header: str) -> int | None:
    """A header's value, if it is a whole number of a sane length."""
    return int(header) if re.fullmatch(r"[0-9]{1,18}", header.strip()) else None


def _follow(session: requests.Session, url: str, headers: dict[str, str], wait: float) -> requests.Response:
    try:
        for _ in range(MAX_REDIRECTS + 1):
            response = session.get(url, headers=headers, stream=True, timeout=wait)
            if not response.is_redirect:
                return response
            response.close()
            # A header is bytes, which arrive here as Latin-1.
            url = urljoin(url, quote(response.headers["Location"], string.punctuation, "latin-1"))
    except ValueError as error:
        raise TransferFailure(f"{url} is not a usable HTTPS address ({error})", "download.address") from error
    raise TransferFailure(f"the server redirects more than {MAX_REDIRECTS} times", "download.address")


class _Session(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self.mount("http://", _LoopbackAdapter())
        self.mount("https://", _SystemTrustAdapter())

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Leave redirects to `_follow`: requests would read each one's body into memory, however long."""


class _LoopbackAdapter(HTTPAdapter):
    """Sees every plain HTTP request, redirected ones included, before it is sent."""

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        if not _is_loopback(urlsplit(request.url or "").hostname or ""):
            raise TransferFailure(f"{request.url} is not an HTTPS address", "download.address")
        return super().send(request, *args, **kwargs)


class _SystemTrustAdapter(HTTPAdapter):
    """Trusts what the system trusts, such as the certificate of a company's proxy or a virus scanner."""

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, {**pool, "ssl_context": truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _check_status(response: requests.Response) -> None:
    status = response.status_code
    if status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return
    if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and "Range" in response.request.headers:
        return
    answer = f"the server answered {status} {responses.get(status, '')}".strip()
    wait = _retry_after(response.headers.get("Retry-After", ""))
    if response.headers.get("X-RateLimit-Remaining") == "0":
        reset = number_in(response.headers.get("X-RateLimit-Reset", "")) or time.time() + 3600
        minutes = max(1, round((reset - time.time()) / 60))
        raise TransferFailure(
            f"your network has reached the server's rate limit, which lifts in about {minutes} min",
            "download.rate-limit",
        )
    if status == HTTPStatus.TOO_MANY_REQUESTS or (status == HTTPStatus.FORBIDDEN and wait is not None):
        raise PassingFailure(f"{answer}, a rate limit", "download.rate-limit", wait)
    if status in _PASSING_STATUSES:
        raise PassingFailure(answer, "download.refused", wait)
    raise TransferFailure(answer, "download.refused")


def _retry_after(value: str) -> float | None:
    """Seconds, from either of the header's forms."""
    if (seconds := number_in(value)) is not None:
        return seconds
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError, OSError):
        return None


def _explain(error: Exception, silence: float) -> TransferFailure:
    cause: BaseException = error
    while inner := cause.__cause__ or cause.__context__:
        cause = inner
    detail = getattr(cause, "strerror", None) or str(cause)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return TransferFailure(
            f"the server's certificate is not trusted ({detail}); check this computer's date, and any proxy",
            "download.certificate",
        )
    if isinstance(error, requests.exceptions.ProxyError):
        return PassingFailure(f"the proxy did not connect ({detail})")
    if isinstance(cause, TimeoutError):
        return PassingFailure(f"the server was silent for {silence:g} seconds")
    if isinstance(error, urllib3.exceptions.ProtocolError):
        return PassingFailure("the connection broke before the end of the file")
    return PassingFailure(f"the connection failed ({detail})")
