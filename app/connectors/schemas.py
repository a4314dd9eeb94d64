"""What the API takes and tells about connectors."""

from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, StringConstraints

from app.core.data.frame import BAD, GOOD, UNCERTAIN
from app.web.names import Name
from app.web.paging import Page

MAX_TAGS, MAX_MODELS = 2000, 500

ConnectorKind = Literal["opcua", "mqtt", "modbus"]
Quality = Literal["good", "uncertain", "bad"]
QUALITIES: dict[int, Quality] = {GOOD: "good", UNCERTAIN: "uncertain", BAD: "bad"}
Text = Annotated[str, StringConstraints(min_length=1, max_length=1000, pattern=r"^[^\x00-\x1f]*$")]
Pem = Annotated[str, StringConstraints(min_length=1, max_length=100_000)]


def _plain_url(url: str) -> str:
    if "@" in url:
        raise ValueError("A URL is shown and logged. Put the name and the password in `username` and `password`.")
    try:
        named = (parts := urlsplit(url)).hostname and parts.hostname.encode("idna") and parts.port != 0
    except ValueError:
        named = False
    if not named:
        raise ValueError("It takes a host and a valid port, as in opc.tcp://10.0.0.5:4840.")
    return url


Url = Annotated[Text, AfterValidator(_plain_url)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Outputs(_Strict):
    """The addresses to which one model's answer is written."""

    value: Text
    lower: Text | None = None
    upper: Text | None = None
    exceedance: Text | None = None
    quality: Text | None = Field(default=None, description="Gets 192 for good, 64 for uncertain and 0 for bad.")
    heartbeat: Text | None = Field(default=None, description="Gets a count that goes up every second.")

    def by_role(self) -> dict[str, str]:
        return {role: address for role, address in self if address}


class Credentials(_Strict):
    """What is stored encrypted, and never shown again."""

    password: SecretStr | None = Field(default=None, max_length=10_000)
    private_key: SecretStr | None = Field(default=None, max_length=100_000, description="Of `certificate`, as PEM.")


class _Options(_Strict):
    dataset: Name | None = Field(default=None, description="Gets the samples. It is made if it does not exist.")
    read: dict[Text, Text] = Field(default={}, max_length=MAX_TAGS, description="An address for each column.")
    write: dict[Name, Outputs] = Field(default={}, max_length=MAX_MODELS, description="Addresses for each model.")
    results: list[Text] = Field(default=[], description="Columns that hold lab results, which are never repeated.")
    enabled: bool = Field(default=True, examples=[False])
    interval_seconds: float = Field(default=0.25, ge=0.01, le=3600, description="How often tags are sampled.")
    timestamps: Literal["source", "received"] = Field(default="source", description="Whose clock dates a sample.")
    max_silence_seconds: float | None = Field(
        default=None, ge=1, le=1e9, description="A tag that reports nothing for this long turns bad."
    )
    security: Literal["sign_and_encrypt", "sign", "none"] | None = Field(
        default=None, description="For OPC UA. Default: `sign_and_encrypt`."
    )
    username: Text | None = None
    certificate: Pem | None = Field(default=None, description="Ours, as PEM. For OPC UA, one is made by default.")
    certificate_login: bool = Field(default=False, description="For OPC UA: sign in with `certificate`.")
    server_certificate: Pem | None = Field(
        default=None,
        description="Whom to trust. OPC UA: the server's certificate as PEM, or its SHA-256 fingerprint. "
        "MQTT: the PEM of the broker's authority, in place of the system's.",
    )


class ConnectorSettings(_Options):
    name: Name
    kind: ConnectorKind
    url: Url


class ConnectorRequest(ConnectorSettings, Credentials):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "name": "plc",
                    "kind": "opcua",
                    "url": "opc.tcp://plc.plant.example:4840",
                    "dataset": "plant",
                    "read": {"flow": "ns=2;s=flow"},
                    "write": {"tn": {"value": "ns=2;s=tn", "quality": "ns=2;s=tn_quality"}},
                }
            ]
        }
    )


class ConnectorPatch(_Options, Credentials):
    """What is left out stays as it is. What is given is replaced whole, and null removes it."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"enabled": False}]})

    url: Url | None = None


class AddressState(BaseModel):
    """The newest sample that was read from an address, or the newest answer that was written to it."""

    address: str
    time: datetime | None = None
    value: float | str | None = None
    quality: Quality | None = None
    error: str | None = None


class OfferedCertificate(BaseModel):
    subject: str
    fingerprint: str = Field(description="SHA-256. To trust the server, set `server_certificate` to it.")


class ConnectorStatus(BaseModel):
    state: Literal["connecting", "connected", "failing", "disabled"] = "connecting"
    error: str | None = Field(default=None, description="Why it is failing, or what is wrong with its addresses.")
    offered_certificate: OfferedCertificate | None = Field(
        default=None, description="An OPC UA server's, while it is not trusted."
    )
    tags: dict[str, AddressState] = Field(default={}, description="By column.")
    outputs: dict[str, AddressState] = Field(default={}, description="By model.")
    waiting: int = Field(default=0, description="Samples that are not yet stored.")
    dropped: int = Field(default=0, description="Samples that could not wait, since it last started.")
    complete_until: datetime | None = Field(default=None, description="A server's history is asked from here on.")


class Connector(ConnectorSettings, ConnectorStatus):
    has_password: bool
    created: datetime


class ConnectorPage(Page[Connector]):
    pass


class BrowsedNode(BaseModel):
    address: str
    name: str
    kind: Literal["variable", "folder"]
    value: float | str | None = None
    writable: bool = False


class BrowsedPage(Page[BrowsedNode]):
    pass
