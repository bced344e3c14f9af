"""Gets a whole file over a bad line: retries, resumes, caps the size and checks the hash.

It loads requests, which is slow, so callers import it only when a request is certain.
"""

import itertools
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urljoin

from d4r_base.atomic import patiently
from d4r_base.errors import D4rError
from d4r_base.progress import Progress, Step
from d4r_base.wording import printable
from d4r_installer.sources.downloads import connection
from d4r_installer.sources.downloads.connection import PassingFailure, TransferFailure
from d4r_installer.sources.downloads.pin import megabytes
from d4r_installer.transaction.content import Digest, hash_file

T = TypeVar("T")

SILENCE = 60.0
"""Seconds without a byte that end a request. A slow transfer has no time limit."""
MAX_FAILURES = 5
"""Requests in a row that bring nothing new."""
MAX_REQUESTS = 200
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 120.0

_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|title|meta|script|h1)", re.I)


class Remote(NamedTuple):
    """A file on a server."""

    url: str
    title: str
    limit: int  # in bytes
    remedy: str  # the way round, should it not come


class Document(NamedTuple):
    """A small document, and the address of the next one if it is part of a list."""

    data: bytes
    next_url: str | None


def download(remote: Remote, path: Path, sha256: Digest, progress: Progress) -> None:
    """Complete the file at `path`. After a failure it holds what can be resumed, or is gone."""
    label = f"Downloading {remote.title}"
    transfer = _Transfer(remote.url, path, sha256, remote.limit, label, progress)
    with _explained(remote):
        try:
            found = transfer.complete()
            if found != sha256 and transfer.resumed:
                # The first part may be of a file that the server has since replaced.
                transfer.drop()
                found = transfer.complete()
        finally:
            progress(Step(label, transfer.held(), transfer.held(), in_bytes=True))
        if found != sha256:
            transfer.drop()
            cause = f"the server sent a file with SHA-256 {found}, which is not the pinned hash"
            raise TransferFailure(cause, "download.wrong-hash")


def read_page(remote: Remote, accept: str = "*/*") -> Document:
    """Read a small document into memory."""

    def request() -> Document:
        data = bytearray()
        with connection.get(remote.url, {"Accept": accept}, SILENCE) as response:
            for chunk in connection.body(response):
                data.extend(chunk)
                _check_size(len(data), remote.limit)
        _refuse_web_page(bytes(data))
        if not (link := response.links.get("next")):
            return Document(bytes(data), None)
        try:
            return Document(bytes(data), urljoin(response.url, link["url"]))
        except ValueError as error:
            raise TransferFailure("the next page has no usable address", "download.address") from error

    with _explained(remote):
        return _persist(request, lambda: 0)


@contextmanager
def _explained(remote: Remote) -> Iterator[None]:
    try:
        yield
    except TransferFailure as failure:
        message = printable(f"Could not download {remote.title}: {failure!s:.500}.")
        raise D4rError(message, id=failure.id, remedy=remote.remedy) from failure


@dataclass(slots=True)
class _Transfer:
    url: str
    path: Path
    sha256: Digest
    limit: int
    label: str
    progress: Progress
    total: int | None = None
    etag: str = ""
    resumed: bool = False

    def held(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def complete(self) -> Digest:
        _persist(self._request, lambda: self._report(self.held()))
        return patiently(lambda: hash_file(self.path))

    def drop(self) -> None:
        patiently(lambda: self.path.unlink(missing_ok=True))

    def _report(self, done: int) -> int:
        self.progress(Step(self.label, done, self.total, in_bytes=True))
        return done

    def _request(self) -> None:
        done = self.held()
        headers = {"Range": f"bytes={done}-"} if done else {}
        if done and re.fullmatch(r'"[ -~]*"', self.etag):  # a weak tag may not be used here
            headers["If-Range"] = self.etag
        with connection.get(self.url, headers, SILENCE) as response:
            self.resumed = response.status_code != HTTPStatus.OK
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # nothing follows what is held; the hash decides whether that is the file
            self.etag = response.headers.get("ETag", "")
            done, self.total = self._span(response.headers, done)
            if self.total:
                _check_size(self.total, self.limit)
                _check_space(self.path.parent, self.total - self.held())
            done = self._receive(connection.body(response), done)
            # Such a body ends when the connection does, so only the hash tells whether that was early.
            open_ended = self.total is None and "Transfer-Encoding" not in response.headers
        if done == 0 or done < (self.total or 0):
            raise PassingFailure("the server sent only a part of the file")
        if open_ended and hash_file(self.path) != self.sha256:
            raise PassingFailure("the server sent only a part of the file, or one without the pinned hash")

    def _receive(self, chunks: Iterator[bytes], done: int) -> int:
        if not (first := next(chunks, b"")):
            return done
        if done == 0:
            # Before the first write, so that a hotel's sign-in page does not cost the part that is held.
            _refuse_web_page(first)
        with patiently(lambda: self.path.open("ab" if done else "wb")) as file:
            for chunk in itertools.chain([first], chunks):
                done += file.write(chunk)
                if done > self.limit:
                    break
                self._report(done)
        if done > self.limit:
            self.drop()
        _check_size(done, self.limit)
        return done

    def _span(self, headers: Mapping[str, str], held: int) -> tuple[int, int | None]:
        """Where in the file the response starts, and the file's size if the server says it."""
        if not self.resumed:
            if "Content-Encoding" in headers:
                return 0, None
            return 0, connection.number_in(headers.get("Content-Length", ""))
        span = re.fullmatch(r"bytes (\d{1,18})-\d+/(\d+|\*)", headers.get("Content-Range", "").strip())
        if not span or int(span[1]) not in (0, held):
            self.drop()
            raise PassingFailure("the server sent another part of the file than was asked for")
        return int(span[1]), connection.number_in(span[2])


def _persist(request: Callable[[], T], gained: Callable[[], int]) -> T:
    """Repeat a request until it works. One that gets further than any before is not held against it."""
    furthest, failures = gained(), 0
    number = 0
    while True:
        number += 1
        try:
            return request()
        except PassingFailure as error:
            reached = gained()
            failures = 0 if reached > furthest else failures + 1
            furthest = max(furthest, reached)
            if failures == MAX_FAILURES or number == MAX_REQUESTS:
                raise TransferFailure(f"{error}, at the last of {number} tries", error.id) from error
            pause = max(error.wait or 0, FIRST_PAUSE * 2 ** (failures - 1) if failures else 0)
            if pause > LONGEST_PAUSE:
                cause = f"{error}, and asks for a wait of {pause // 60:.0f} min"
                raise TransferFailure(cause, error.id) from error
        while pause > 0:
            time.sleep(min(pause, 0.25))
            pause -= 0.25
            gained()  # reports progress, which is where a user's cancel arrives


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        cause = f"the server's file is larger than the limit of {megabytes(limit)} for it"
        raise TransferFailure(cause, "download.too-large")


def _check_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise TransferFailure(
            f"it needs {megabytes(needed)} in {folder}, where {megabytes(free)} are free; "
            "make room, or choose another drive for the cache",
            "cache.full",
        )


def _refuse_web_page(start: bytes) -> None:
    if _WEB_PAGE.match(start):
        title = re.search(rb"<title>\s*([ -;=-~]{1,80})", start, re.I)
        named = f' ("{title[1].decode().strip()}")' if title else ""
        raise TransferFailure(
            f"the server sent a web page{named} instead of the file: an error, or a network's sign-in",
            "download.web-page",
        )
