"""Configuration, read from SOFTGAUGE_* environment variables."""

from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path, user_data_path
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class Settings(BaseSettings):
    """The settings of one process. docs/operations.md describes each."""

    model_config = SettingsConfigDict(env_prefix="SOFTGAUGE_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: user_data_path("softgauge"))
    weights: Path = Field(default_factory=lambda: user_cache_path("softgauge") / "weights")
    database_url: str | None = None
    api_key: SecretStr | None = None
    secret_key: SecretStr | None = Field(default=None, min_length=16)
    cors_origins: Annotated[list[str], NoDecode] = []
    path_prefix: str = ""
    trusted_proxies: str = ""
    max_upload_mb: int = Field(default=1024, gt=0)
    cache_mb: int = Field(default=256, ge=16)
    worker_timeout_seconds: float = Field(default=15, ge=1, le=86_400)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    # 0 keeps them for ever.
    keep_predictions_days: float = Field(default=1830, ge=0, le=36_600)
    keep_audit_days: float = Field(default=3660, ge=0, le=36_600)
    keep_events_days: float = Field(default=3660, ge=0, le=36_600)
    keep_trials_days: float = Field(default=90, ge=0, le=36_600)

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_at_commas(cls, origins: str | list[str]) -> list[str]:
        return origins.replace(",", " ").split() if isinstance(origins, str) else origins

    @field_validator("path_prefix")
    @classmethod
    def _one_leading_slash(cls, prefix: str) -> str:
        return f"/{prefix.strip('/')}".rstrip("/")

    @property
    def url(self) -> str:
        return self.database_url or f"sqlite:///{self.home.resolve() / 'softgauge.db'}"
