"""What a report covers."""

from typing import Literal, Self

from pydantic import Field, model_validator

from sentibank.cells import DateOrder, Decimal
from sentibank.errors import UsageError
from sentibank.settings import Settings

Period = Literal["day", "week", "month", "quarter", "year"]


class ReportSettings(Settings):
    title: str = "Image sentiment"
    where: str | None = None
    by: str | None = None
    kind: Literal["classes", "number", "date"] | None = None
    """What `by` holds. By default, what its values look like."""
    period: Period | None = None
    """By default, the shortest that leaves a readable number of rows."""
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    sample: int = Field(192, ge=0, le=5000)
    """Images in the gallery. Every figure is over all rows."""
    model: str | None = None

    @model_validator(mode="after")
    def _each_has_effect(self) -> Self:
        if not self.by and (self.kind or self.period or self.date_order or self.decimal):
            raise UsageError("--kind, --period, --date-order and --decimal apply to --by. Name a column with it.")
        return self
