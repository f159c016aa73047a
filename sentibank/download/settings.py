"""What a user can set about downloads."""

import re

from pydantic import Field, PositiveFloat, field_validator

from sentibank.settings import Settings

_HOST = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]+")


class DownloadSettings(Settings):
    allow_private_hosts: bool = False
    deadline: float = Field(60, gt=0)
    """Seconds per image, all attempts together. Time in the queue of a rate limit doesn't count."""
    rate: PositiveFloat | None = None
    """Requests a second to each host, across the cluster."""
    host_rates: dict[str, PositiveFloat] = Field(default_factory=dict)

    @field_validator("host_rates")
    @classmethod
    def _bare_hosts(cls, rates: dict[str, float]) -> dict[str, float]:
        """A name that can match no request would leave its host with no limit."""
        if wrong := [host for host in rates if not _HOST.fullmatch(host)]:
            raise ValueError(f"{wrong[0]!r} is not a bare host name, such as images.example.com")
        return rates
