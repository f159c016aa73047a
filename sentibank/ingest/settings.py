"""What a user can set about ingest."""

from pydantic import Field

from sentibank.download.settings import DownloadSettings
from sentibank.images.decode import MAX_MEGAPIXELS
from sentibank.sources.flickr import FlickrSettings


class IngestSettings(DownloadSettings):
    url_column: str | None = None
    max_megabytes: float = Field(50, gt=0, le=1000)
    max_megapixels: float = Field(MAX_MEGAPIXELS, gt=0)
    give_up_after: int = Field(5, ge=1)
    """Runs after which a source that keeps ending as `retry` becomes `gone`."""
    flickr: FlickrSettings = FlickrSettings()

    @property
    def max_bytes(self) -> int:
        return int(self.max_megabytes * 1e6)

    @property
    def limits(self) -> str:
        """Kept with a `too_large` or `refused` photo, so that a run with other limits tries it again."""
        hosts = "any host" if self.allow_private_hosts else "public hosts"
        return f"{self.max_megabytes:g} MB, {self.max_megapixels:g} MP, {hosts}"
