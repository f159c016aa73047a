"""The base of every group of settings. Flags and job files fill the same objects."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen, typed, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
