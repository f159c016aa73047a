"""One writer at a time: a lease file, taken and renewed by conditional writes."""

import json
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

from sentibank.errors import SentibankError
from sentibank.storage import Store

KEY = "lease.json"
HEARTBEAT_SECONDS = 15.0
EXPIRY_SECONDS = 120.0


class LeaseError(SentibankError):
    """Another writer has the lake."""


@contextmanager
def hold(store: Store, command: str) -> Iterator[str]:
    """Hold the lease for the block, and give the token that `check_held` takes."""
    me = psutil.Process()
    record = {"token": uuid.uuid4().hex, "command": command, "host": socket.gethostname(), "pid": me.pid}
    record |= {"machine": _machine(), "born": me.create_time(), "since": datetime.now(UTC).isoformat("T", "seconds")}
    found = _read(store)
    if found and is_live(json.loads(found)):
        raise LeaseError(_refusal(store, json.loads(found)))
    if not store.swap(KEY, found, _beat(record, EXPIRY_SECONDS)):
        raise LeaseError(_refusal(store, json.loads(store.read(KEY))))

    def renew(seconds: float) -> None:
        with suppress(OSError):  # Storage may be back by the next beat; if not, the lease expires.
            if (current := _read(store)) and json.loads(current)["token"] == record["token"]:
                store.swap(KEY, current, _beat(record, seconds))

    def keep_alive() -> None:
        while not stop.wait(HEARTBEAT_SECONDS):
            renew(EXPIRY_SECONDS)

    stop = threading.Event()
    heart = threading.Thread(target=keep_alive, daemon=True)
    heart.start()
    try:
        yield str(record["token"])
    finally:
        stop.set()
        heart.join()
        renew(-float(EXPIRY_SECONDS))  # Well in the past, even by another machine's clock.


def check_held(store: Store, token: str) -> None:
    """Raise unless `token` still names the lake's writer."""
    record = json.loads(_read(store) or "{}")
    if record.get("token") != token or record["expires"] < time.time() - EXPIRY_SECONDS / 2:
        raise LeaseError(f"This run lost its lease on {store.url} and has stopped writing. Run it again.")


def holder(store: Store) -> dict[str, Any] | None:
    """The live writer's command, host, pid and start time, if there is one."""
    record = json.loads(_read(store) or "null")
    return record if record and is_live(record) else None


def is_live(record: dict[str, Any]) -> bool:
    if record["expires"] < time.time():
        return False
    if record["machine"] != _machine():
        return True
    try:
        process = psutil.Process(record["pid"])
        return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - record["born"]) < 5
    except psutil.NoSuchProcess:
        return False


def _machine() -> str:
    """Equal for two processes only if each can see the other's pid, which containers on one host can't."""
    boot, namespace = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    return f"{boot.read_text().strip()} {namespace.readlink()}" if boot.exists() else socket.gethostname()


def _read(store: Store) -> bytes | None:
    try:
        return store.read(KEY)
    except FileNotFoundError:
        return None


def _beat(record: dict[str, Any], seconds: float) -> bytes:
    return json.dumps(record | {"expires": time.time() + seconds}).encode()


def _refusal(store: Store, record: dict[str, Any]) -> str:
    return (
        f"`sentibank {record['command']}` (pid {record['pid']} on {record['host']}) has held the lease on {store.url} "
        f"since {record['since']}. Wait for it; a dead holder's lease expires within {EXPIRY_SECONDS:.0f} s."
    )
