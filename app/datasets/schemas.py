"""The requests and answers of the routes of datasets."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, WithJsonSchema

from app.core.data.sessions import Measure
from app.files import Kind, ReadOptions, to_time
from app.web.names import Name
from app.web.paging import Page

MAX_ROWS = 100_000

Moment = Annotated[
    datetime,
    BeforeValidator(to_time),
    WithJsonSchema({"type": "string", "examples": ["2024-01-31T08:00:00Z"]}),
]
"""ISO 8601 or an epoch. With no offset, it is in the dataset's zone."""
Time = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
Row = dict[str, float | str | None]
ColumnName = Annotated[str, Field(min_length=1)]


Prefix = Annotated[
    str | None,
    Field(
        max_length=100,
        pattern=r"^([^\s\x00][^\x00-\x1f]*)?$",
        description="Goes before the names of its number columns.",
    ),
]


Why = Annotated[
    str | None,
    Field(
        max_length=500, pattern=r"^[^\x00]*$", description="Why values are changed. It is kept with each correction."
    ),
]
CorrectionAction = Literal["replaced", "withdrawn", "restored", "entered", "repeated"]


class Request(BaseModel):
    """A misspelt field is refused: ignoring it could withdraw or misread rows."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_max_length=100_000)


class WriteOptions(ReadOptions, Request):
    timezone: str | None = Field(
        None, max_length=100, description="The IANA zone of times with no offset. Default: the dataset's, or UTC."
    )
    key_column: str | None = Field(
        None,
        description="Rows that share a value in it are one row. Empty keeps every row. "
        "Default: the time column, if it is the only one and never repeats.",
    )
    prefix: Prefix = None
    replace: bool = Field(False, description="Whether a file may replace most of the past values that it meets.")
    reason: Why = None


class PreviewOptions(WriteOptions):
    dataset: Name | None = Field(None, description="The dataset that the file would be added to. Default: a new one.")


class SampleOptions(Request):
    prefix: Prefix = None
    reason: Why = None


DEFAULT_WRITE_OPTIONS = WriteOptions()


class CreateOptions(WriteOptions):
    name: Name


class RowsRequest(BaseModel):
    rows: list[Row] = Field(examples=[[{"time": "2024-01-31T08:00:00Z", "TN": 9.4}]])
    units: dict[str, str] = Field({}, description="Refused where they differ from the columns' own.")


class CellCounts(BaseModel):
    added: int = Field(description="Cells that had no value.")
    replaced: int = Field(description="Cells that had another value.")
    hidden: int = Field(description="Cells that stay hidden, since the same value was withdrawn.")


class SampleInput(BaseModel):
    column: str
    time: str | float = Field(description="ISO 8601 with an offset, or an epoch.", examples=["2024-01-31T08:00:00Z"])
    value: float | bool | str | None = Field(None, description="Only a bad sample may lack it.")
    quality: Literal["good", "uncertain", "bad"] = "good"


class RejectedSample(BaseModel):
    index: int = Field(description="Its place in `samples`, from 0.")
    detail: str


class SamplesWritten(CellCounts):
    revision: int
    accepted: int
    rejected: list[RejectedSample]
    notes: list[str]


class Written(CellCounts):
    revision: int
    written: int = Field(description="How many rows the write had.")
    notes: list[str]


class UnitChange(Request):
    start: Moment
    scale: FiniteFloat = Field(1, description="From `start` on, value * scale + offset is in the column's unit.")
    offset: FiniteFloat = 0
    unit: str | None = Field(None, min_length=1, description="The unit that writes state from then on.")


class TimeRange(Request):
    start: Moment
    end: Moment = Field(description="Not included.")


class RunningRule(Request):
    column: ColumnName
    above: FiniteFloat = Field(description="The plant runs while the column's value is greater than this.")


ValueRange = Annotated[list[FiniteFloat | None], Field(min_length=2, max_length=2, examples=[[2, 12]])]


class DatasetPatch(Request):
    """What is left out stays. In the fields that go by column, null removes that column's entry."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"timezone": "Europe/Berlin"}]})

    timezone: str | None = Field(None, max_length=100)
    key_column: str | None = Field(None, description="Null keeps every row.")
    aliases: dict[ColumnName, ColumnName | None] = Field(
        {}, max_length=2000, description="For a renamed tag's new name, the column that it continues."
    )
    conversions: dict[ColumnName, Annotated[list[UnitChange], Field(max_length=100)] | None] = {}
    resets: dict[ColumnName, Annotated[list[Moment], Field(max_length=1000)] | None] = Field(
        {}, description="For a column, when its instrument was replaced."
    )
    left_out: list[TimeRange] | None = Field(None, max_length=10_000, description="Not to be trained on.")
    ranges: dict[ColumnName, ValueRange | None] = Field(
        {}, description="For a column, its least and greatest sound value. Null leaves an end open."
    )
    running: RunningRule | None = Field(None, description="At other times the plant is off, and is not learned from.")
    calculated: dict[ColumnName, str | None] = Field(
        {}, max_length=200, description="For a new column, arithmetic on others, such as `NO3 * flow`."
    )
    types: dict[ColumnName, Literal["number", "text"]] = Field(
        {}, description="Reads what is stored again, as that type."
    )
    keep_days: float | None = Field(None, ge=1, le=36_600, description="Older rows are deleted. Null keeps all.")


class ConcurrencyRequest(Request):
    name: Name = Field(description="Of the dataset of counts.", examples=["users"])
    start: str = Field(description="The log's column of session starts.", examples=["login"])
    end: str | None = Field(None, description="Its column of ends, empty while a session is open.", examples=["logout"])
    duration: str | None = Field(None, description="In place of `end`: seconds, unless its unit is ms, min or h.")
    period_seconds: float | None = Field(
        None, ge=1, le=366 * 86_400, description="Default: a round period near the median session."
    )
    measure: Measure = Field(
        "peak", description="Most at one moment, the time-weighted mean, or all sessions that touch the period."
    )
    by: str | None = Field(None, description="A column of labels, each of which gets a column of counts too.")
    max_session_seconds: float = Field(86_400, ge=1, le=366 * 86_400, description="Longer sessions are left out.")
    at_logout: bool | None = Field(
        None, description="Whether sessions are only reported once they end. Default: so it is while none is open."
    )


class Selection(Request):
    start: Moment | None = Field(None, description="ISO 8601 or an epoch.")
    end: Moment | None = Field(None, description="Not included.")
    columns: list[str] = Field([], description="Repeated, or separated by commas. Default: all.")


class RowsQuery(Selection):
    model_config = ConfigDict(extra="ignore")

    limit: int | None = Field(None, ge=1, le=MAX_ROWS, description="Default: 10,000 in JSON, 100,000 in CSV.")
    format: Literal["json", "csv"] = "json"
    order: Literal["oldest", "newest"] = Field("oldest", description="Which rows come first.")
    skip_empty: bool = Field(False, description="Whether to leave out the rows that have no value in `columns`.")
    withdrawn: bool = Field(False, description="Gives only the values that are withdrawn, in place of the others.")
    local: bool = Field(False, description="Whether CSV has its times in the dataset's zone, and not in UTC.")
    after: str | None = Field(
        None, pattern=r"^-?[0-9]{1,19}_[0-9]{1,18}$", description="The `next` of the page before."
    )


class WithdrawalQuery(Selection):
    ids: list[Annotated[str, Field(pattern=r"^[0-9]{1,18}(,[0-9]{1,18})*$")]] = Field(
        [], description="Row ids, repeated or separated by commas."
    )
    reason: Why = None


class CorrectionsQuery(Selection):
    model_config = ConfigDict(extra="ignore")

    limit: int = Field(100, ge=1, le=10_000, description="The most items to answer with.")
    offset: int = Field(0, ge=0, lt=2**31, description="The `next` of the page before.")


class Correction(BaseModel):
    changed: datetime = Field(description="When it was made.")
    who: str = Field(description="The key's name.")
    reason: str | None
    action: CorrectionAction = Field(
        description="`entered` filled a past cell that was withdrawn, or came with a reason. `repeated` came for a "
        "time that had a value, in a dataset with no key: both rows stay, and models use the newer."
    )
    revision: int
    column: str
    time: Time | None = Field(description="Of the row.")
    row: int | None = Field(description="The row's id.")
    old: float | str | None
    new: float | str | None
    unlisted: int = Field(0, description="If not 0, this item stands for so many more cells of a very large change.")


class CorrectionPage(Page[Correction]):
    pass


class Affected(BaseModel):
    revision: int
    rows: int = Field(description="How many rows were named.")


class RowPage(BaseModel):
    rows: list[Row]
    ids: list[int] = Field(description="Each row's id.")
    next: str | None = Field(description="The `after` of the next page; null on the last.")


class ColumnSummary(BaseModel):
    name: str
    type: Kind
    unit: str | None
    missing: int
    min: float | None = None
    max: float | None = None
    mean: float | None = None


class ReadingSummary(BaseModel):
    notes: list[str] = Field(description="What was set aside or assumed.")
    choices: dict[str, Any] = Field(description="How the newest file was read. Each is also a query option.")


class Dataset(BaseModel):
    name: str
    revision: int
    read_only: bool = Field(False, description="Whether it is counted from a session log, and takes no writes.")
    rows: int
    time_column: str | None
    key_column: str | None
    timezone: str | None
    utc_assumed: bool = Field(description="Times came with no offset, and no `timezone` says where they are.")
    local_times: bool = Field(
        description="Times came with no offset. Send corrections so too, and they follow the zone."
    )
    start: Time | None
    end: Time | None
    columns: list[ColumnSummary]
    reading: ReadingSummary
    aliases: dict[str, str]
    conversions: dict[str, list[UnitChange]]
    resets: dict[str, list[Time]]
    left_out: list[TimeRange]
    ranges: dict[str, ValueRange]
    running: RunningRule | None
    calculated: dict[str, str]
    types: dict[str, Kind] = Field(description="The types that a PATCH has set.")
    keep_days: float | None


class Preview(Dataset, CellCounts):
    first_rows: list[Row]
    would_replace: list[str] = Field(description="The columns for which the write needs `replace=true`.")


class DatasetEntry(BaseModel):
    name: str
    revision: int
    read_only: bool = Field(False, description="Whether it is counted from a session log, and takes no writes.")
    time_column: str | None
    key_column: str | None
    columns: list[str]


class DatasetPage(Page[DatasetEntry]):
    pass
