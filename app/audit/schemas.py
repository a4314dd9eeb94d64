from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.web.paging import Page

Action = Literal[
    "correct_rows",
    "withdraw_rows",
    "restore_rows",
    "change_dataset",
    "delete_dataset",
    "submit_job",
    "cancel_job",
    "submit_fleet",
    "cancel_fleet",
    "delete_fleet",
    "promote_version",
    "import_version",
    "configure_model",
    "delete_model",
    "create_connector",
    "change_connector",
    "delete_connector",
    "create_alert",
    "change_alert",
    "silence_alert",
    "delete_alert",
    "acknowledge_event",
    "create_channel",
    "change_channel",
    "delete_channel",
    "create_key",
    "revoke_key",
]


class AuditEntry(BaseModel):
    time: datetime
    who: str = Field(description="A key's name, `job ID`, `command line`, or `softgauge` for a retraining.")
    key: str | None = Field(description="The key's id.")
    request: str | None = Field(description="The request's id, as in the log.")
    action: Action
    subject: str = Field(description="The name of the dataset, the model or the connector, or the id of the key.")
    details: dict[str, Any]


class AuditPage(Page[AuditEntry]):
    pass
