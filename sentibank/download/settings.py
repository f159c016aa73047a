"""What a user can set about downloads."""

from pydantic import Field, PositiveFloat

from sentibank.settings import Settings


class DownloadSettings(Settings):
    allow_private_hosts: bool = False
    deadline: float = Field(60, gt=0)
    """Seconds per image, all attempts together. Time in the queue of a rate limit doesn't count."""
    rate: PositiveFloat | None = None
    """Requests a second to each host, across the cluster."""
    host_rates: dict[str, PositiveFloat] = Field(default_factory=dict)
