from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from app.reports.page import as_html
from app.reports.periods import PATTERN
from app.reports.record import Reports
from app.reports.table import as_csv
from app.web.access import READ
from app.web.names import Name
from app.web.routing import resource_router, service

router = resource_router("models")

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class ReportQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    period: str | None = Field(
        default=None,
        pattern=PATTERN,
        description="Such as 2027, 2027-Q1, 2027-01, 2027-W02 or 2027-01-15. Default: the month under way.",
        examples=["2025-01"],
    )
    format: Literal["html", "csv"] = "html"
    key: str | None = Field(default=None, description="A read key, for callers that cannot send a header.")


@router.get(
    "/{name}/report",
    dependencies=[READ],
    response_class=HTMLResponse,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def get_report(
    name: Name, query: Annotated[ReportQuery, Query()], reports: Annotated[Reports, service("reports")]
) -> Response:
    """The record of a period: results, estimates, permits, quality, accuracy, events, corrections and changes."""
    record = reports.record(name, query.period)
    file = f'filename="{name}-{record.period.name}.{query.format}"'
    if query.format == "csv":
        return Response(
            as_csv(record), headers=_HEADERS | {"Content-Disposition": f"attachment; {file}"}, media_type="text/csv"
        )
    return HTMLResponse(as_html(record), headers=_HEADERS | {"Content-Disposition": f"inline; {file}"})
