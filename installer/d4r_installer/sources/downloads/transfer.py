"""Gets a whole file over a bad line: retries, resumes, caps the size and checks the hash."""

import itertools
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from d4r_base.progress import Progress, Step
from d4r_installer.sources.downloads.errors import DownloadError, PassingError
from d4r_installer.sources.downloads.pin import megabytes
from d4r_installer.transaction.content import Digest, hash_file

SILENCE = 60.0
"""Seconds without a byte that end a request. A slow transfer has no time limit."""
MAX_FAILURES = 5
"""Requests in a row that bring nothing new."""
MAX_REQUESTS = 200
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 120.0

_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|title|meta|script|h1)", re.I)


def download(url: str, path: Path, sha256: Digest, limit: int, label: str, progress: Progress) -> None:
    """Complete the file at `path`. After a failure it holds what can be resumed, or is gone."""
    transfer = _Transfer(url, path, sha256, limit, label, progress)
    try:
        transfer.complete()
        found = hash_file(path)
        if found != sha256 and transfer.resumed:
            # The first part may be of a file that the server has since replaced.
            path.unlink()
            transfer.complete()
            found = hash_file(path)
    finally:
        progress(Step(label, transfer.held(), transfer.held(), in_bytes=True))
    if found != sha256:
        path.unlink()
        raise DownloadError(f"the server sent a file with SHA-256 {found}, which is not the pinned hash")


def read_url(url: str, limit: int, headers: Mapping[str, str]) -> bytes:
    """A small document."""
    from d4r_installer.sources.downloads import connection

    data = bytearray()

    def request() -> None:
        data.clear()
        with connection.get(url, headers, SILENCE) as response:
            for chunk in connection.body(response):
                data.extend(chunk)
                _check_size(len(data), limit)
        _refuse_web_page(bytes(data))

    _persist(request, lambda: 0)
    return bytes(data)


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

    def complete(self) -> None:
        _persist(self._request, lambda: self._report(self.held()))

    def _report(self, done: int) -> int:
        self.progress(Step(self.label, done, self.total, in_bytes=True))
        return done

    def _request(self) -> None:
        from d4r_installer.sources.downloads import connection

        done = self.held()
        headers = {"Range": f"bytes={done}-"} if done else {}
        if done and self.etag.startswith('"'):  # a weak tag may not be used here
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
            raise PassingError("the server sent only a part of the file")
        if open_ended and hash_file(self.path) != self.sha256:
            raise PassingError("the server sent only a part of the file, or one without the pinned hash")

    def _receive(self, chunks: Iterator[bytes], done: int) -> int:
        if not (first := next(chunks, b"")):
            return done
        if done == 0:
            # Before the first write, so that a hotel's sign-in page does not cost the part that is held.
            _refuse_web_page(first)
        with self.path.open("ab" if done else "wb") as file:
            for chunk in itertools.chain([first], chunks):
                done += file.write(chunk)
                if done > self.limit:
                    break
                self._report(done)
        if done > self.limit:
            self.path.unlink()
        _check_size(done, self.limit)
        return done

    def _span(self, headers: Mapping[str, str], held: int) -> tuple[int, int | None]:
        """Where in the file the response starts, and the file's size if the server says it."""
        if not self.resumed:
            length = headers.get("Content-Length", "")
            return 0, int(length) if length.isdecimal() and "Content-Encoding" not in headers else None
        span = re.fullmatch(r"bytes (\d+)-\d+/(?:(\d+)|\*)", headers.get("Content-Range", "").strip())
        if not span or int(span[1]) not in (0, held):
            self.path.unlink(missing_ok=True)
            raise PassingError("the server sent another part of the file than was asked for")
        return int(span[1]), int(span[2]) if span[2] else None


def _persist(request: Callable[[], None], gained: Callable[[], int]) -> None:
    """Repeat a request until it works. One that gets further than any before is not held against it."""
    furthest, failures = gained(), 0
    for number in range(1, MAX_REQUESTS + 1):
        try:
            request()
            return
        except PassingError as error:
            reached = gained()
            failures = 0 if reached > furthest else failures + 1
            furthest = max(furthest, reached)
            if failures == MAX_FAILURES or number == MAX_REQUESTS:
                raise DownloadError(f"{error}, at the last of {number} tries") from error
            pause = max(error.wait or 0, FIRST_PAUSE * 2 ** (failures - 1) if failures else 0)
            if pause > LONGEST_PAUSE:
                raise DownloadError(f"{error}, and asks for a wait of {pause // 60:.0f} min") from error
        while pause > 0:
            time.sleep(min(pause, 0.25))
            pause -= 0.25
            gained()  # reports progress, which is where a user's cancel arrives


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise DownloadError(f"the server's file is larger than the limit of {megabytes(limit)} for it")


def _check_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise DownloadError(
            f"it needs {megabytes(needed)} in {folder}, where {megabytes(free)} are free; "
            "make room, or choose another drive with --cache-root"
        )


def _refuse_web_page(start: bytes) -> None:
    if _WEB_PAGE.match(start):
        title = re.search(rb"<title>\s*([ -;=-~]{1,80})", start, re.I)
        named = f' ("{title[1].decode().strip()}")' if title else ""
        raise DownloadError(
            f"the server sent a web page{named} instead of the file: an error, or a network's sign-in"
        )
