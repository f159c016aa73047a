"""What to fit, and from which rows."""

from typing import Literal, Self

from pydantic import Field, model_validator

from sentibank.cells import Decimal
from sentibank.errors import UsageError
from sentibank.fitting.heads import Features
from sentibank.settings import Settings


class FitSettings(Settings):
    target: str
    name: str | None = None
    """With a name, the head is saved and the whole lake gets its predictions."""
    labels: str | None = None
    """A list that holds the target, in place of the lake's own lists."""
    url_column: str | None = None
    where: str | None = None
    features: Features = "embedding"
    kind: Literal["classes", "number"] | None = None
    decimal: Decimal | None = None
    folds: int = Field(5, ge=2, le=20)
    folds_column: str | None = None
    max_rows: int = Field(20_000, ge=10)
    """Of more labelled rows than this, a random sample is used."""
    model: str | None = None
    seed: int = Field(0, ge=0, lt=1 << 32)

    @model_validator(mode="after")
    def _each_has_effect(self) -> Self:
        if self.url_column and not self.labels:
            raise UsageError("--url-column applies to --labels. Leave it out.")
        if self.folds_column and "folds" in self.model_fields_set:
            raise UsageError("Give --folds or --folds-column, not both.")
        return self
