"""The cache's one file. SQLite keeps it whole among several audits at once, and after one is killed.

Whatever goes wrong with it, the command goes on without it.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from threading import RLock

FILE = "results.sqlite"
MAX_BYTES = 256 << 20
_UNSAVED_BYTES = 8 << 20
_PATIENCE_SECONDS = 5

_SET_UP = """
    pragma journal_mode = wal;
    pragma synchronous = off;
    create table if not exists results (name blob primary key, used integer not null, value blob not null);
"""
_DROP_OLDEST_THIRD = """
    delete from results where rowid in (
        select rowid from results order by used, rowid limit (select count(*) / 3 + 1 from results)
    )
"""
_BYTES_IN_USE = """
    select (page_count - freelist_count) * page_size
    from pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Store:
    def __init__(self, folder: Path) -> None:
        self._file, self._today = folder / FILE, date.today().toordinal()
        self._connection: sqlite3.Connection | None = None
        self._usable, self._lock = True, RLock()
        self._unsaved: dict[bytes, bytes] = {}
        self._unsaved_bytes = 0
        self._first_used_today: list[bytes] = []

    def get(self, name: bytes) -> bytes | None:
        with self._lock, self._forgiving():
            if name in self._unsaved or not self._usable:
                return self._unsaved.get(name)
            found = self._connected().execute("select value, used from results where name = ?", (name,))
            for value, used in found.fetchall():
                if used != self._today:
                    self._first_used_today.append(name)
                return value if isinstance(value, bytes) else None
        return None

    def put(self, name: bytes, value: bytes) -> None:
        with self._lock:
            self._unsaved[name] = value
            self._unsaved_bytes += len(value)
            if self._unsaved_bytes > _UNSAVED_BYTES:
                self.save()

    def save(self) -> None:
        with self._lock, self._forgiving():
            new, used = self._unsaved, self._first_used_today
            size, self._unsaved_bytes, self._unsaved, self._first_used_today = self._unsaved_bytes, 0, {}, []
            if not self._usable or not (new or used):
                return
            with self._connected() as connection:
                connection.executemany(f"update results set used = {self._today} where name = ?", zip(used))
                # Room is made first, since the file never shrinks. Pages may be only half full.
                while connection.execute(_BYTES_IN_USE).fetchone()[0] + 2 * size > MAX_BYTES:
                    if not connection.execute(_DROP_OLDEST_THIRD).rowcount:
                        break
                connection.executemany(f"replace into results values (?, {self._today}, ?)", new.items())

    def close(self) -> None:
        with self._lock, suppress(sqlite3.Error):
            connection, self._connection = self._connection, None
            if connection:
                connection.close()

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._file, _PATIENCE_SECONDS, check_same_thread=False)
            _set_up(self._connection)
        return self._connection

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._usable = False
            self.close()
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                # The next command starts a new one.
                for suffix in ("", "-wal", "-shm"):
                    with suppress(OSError):
                        self._file.with_name(FILE + suffix).unlink()


def _set_up(connection: sqlite3.Connection) -> None:
    """Of two processes that start a new file, SQLite refuses one at once, and does not make it wait."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.executescript(_SET_UP)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
