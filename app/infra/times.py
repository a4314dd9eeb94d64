"""Turn microseconds since 1970 into times in UTC, and back."""

from datetime import UTC, datetime, timedelta

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def moment(time: int) -> datetime:
    return _EPOCH + time * _MICROSECOND


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND
