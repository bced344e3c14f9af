"""One HTTP request: HTTPS only, with the system's proxies and trust store, and errors in two kinds.

This is the only module that imports requests, which is slow. Import it when a request is certain.
"""

import ipaddress
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter

from d4r_base.version import __version__
from d4r_installer.sources.downloads.errors import DownloadError, PassingError
from d4r_installer.transaction.content import CHUNK

MAX_REDIRECTS = 10
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}


@contextmanager
def get(url: str, headers: Mapping[str, str], silence: float) -> Iterator[requests.Response]:
    """A streamed response. Network failures, in the block too, become `DownloadError`."""
    # Offsets count the file's own bytes, so a compressed transfer could not be resumed.
    common = {"User-Agent": f"d4r-suite/{__version__}", "Accept-Encoding": "identity"}
    try:
        with requests.Session() as session:
            session.max_redirects = MAX_REDIRECTS
            session.mount("http://", _LoopbackAdapter())
            session.mount("https://", _SystemTrustAdapter())
            with session.get(url, headers={**common, **headers}, stream=True, timeout=silence) as response:
                _check_status(response)
                yield response
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise _explain(error, silence) from error


def body(response: requests.Response) -> Iterator[bytes]:
    """The bytes as they arrive, so that a slow line shows progress and a broken one loses nothing."""
    while chunk := response.raw.read1(CHUNK, decode_content=True):
        yield chunk


class _LoopbackAdapter(HTTPAdapter):
    """Sees every plain HTTP request, redirected ones included, before it is sent."""

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        if not _is_loopback(urlsplit(request.url or "").hostname or ""):
            raise DownloadError(f"{request.url} is not an HTTPS address")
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
    answer = f"the server answered {status} {response.reason}".strip()
    wait = _retry_after(response.headers.get("Retry-After", ""))
    if response.headers.get("X-RateLimit-Remaining") == "0":
        reset = response.headers.get("X-RateLimit-Reset", "")
        minutes = max(1, round((int(reset) - time.time()) / 60)) if reset.isdecimal() else 60
        raise DownloadError(
            f"your network has reached the server's rate limit, which lifts in about {minutes} min"
        )
    if status == HTTPStatus.TOO_MANY_REQUESTS or (status == HTTPStatus.FORBIDDEN and wait is not None):
        raise PassingError(f"{answer}, a rate limit", wait)
    raise PassingError(answer, wait) if status in _PASSING_STATUSES else DownloadError(answer)


def _retry_after(value: str) -> float | None:
    """Seconds, from either of the header's forms."""
    try:
        return (
            int(value)
            if value.isdecimal()
            else max(0, parsedate_to_datetime(value).timestamp() - time.time())
        )
    except (ValueError, OverflowError):
        return None


def _explain(error: Exception, silence: float) -> DownloadError:
    cause: BaseException = error
    while inner := cause.__cause__ or cause.__context__:
        cause = inner
    detail = getattr(cause, "strerror", None) or str(cause)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return DownloadError(
            f"the server's certificate is not trusted ({detail}); check this computer's date, and any proxy"
        )
    if isinstance(error, requests.TooManyRedirects):
        return DownloadError(f"the server redirects more than {MAX_REDIRECTS} times")
    if isinstance(error, ValueError):
        return DownloadError(f"the address is not a usable HTTPS address ({error})")
    if isinstance(error, requests.exceptions.ProxyError):
        return PassingError(f"the proxy did not connect ({detail})")
    if isinstance(cause, TimeoutError):
        return PassingError(f"the server was silent for {silence:g} seconds")
    if isinstance(error, urllib3.exceptions.ProtocolError):
        return PassingError("the connection broke before the end of the file")
    return PassingError(f"the connection failed ({detail})")
