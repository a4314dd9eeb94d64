"""Certificates: ours, and the one of the server that an admin has trusted."""

import re
import socket
from hashlib import sha256

from asyncua import Client, ua
from asyncua.crypto import cert_gen, security_policies, uacrypto
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID
from pydantic import SecretStr

from app.connectors.certificates import check_pair
from app.connectors.interface import ConnectionFailed, NotTrusted, refuse_unused
from app.connectors.schemas import ConnectorSettings, Credentials, OfferedCertificate

VALID_DAYS = 20 * 365
_MODES = {
    "sign_and_encrypt": ua.MessageSecurityMode.SignAndEncrypt,
    "sign": ua.MessageSecurityMode.Sign,
    "none": ua.MessageSecurityMode.None_,
}
# The strongest first. Those that rest on SHA-1 are left out, as the standard has deprecated them.
_POLICIES = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)


def prepare(settings: ConnectorSettings, credentials: Credentials) -> None:
    """Check the certificates, and make ours if a secure connection has none."""
    settings.security = settings.security or "sign_and_encrypt"
    if settings.security == "none":
        return refuse_unused(settings, credentials, "server_certificate", "certificate_login")
    if settings.certificate_login and settings.username:
        raise ValueError("Sign in with either `username` or `certificate_login`.")
    if settings.server_certificate:
        _fingerprint(settings.server_certificate)
    if not settings.certificate:
        settings.certificate, credentials.private_key = _self_signed(f"urn:softgauge:{settings.name}")
    _application_uri(check_pair(settings, credentials))


async def secure(client: Client, settings: ConnectorSettings, credentials: Credentials) -> None:
    """Set a client up for the strongest endpoint of the wanted mode. No credential is sent to an untrusted server."""
    endpoints = await client.connect_and_get_server_endpoints()
    mode = _MODES[settings.security or "sign_and_encrypt"]
    suited = {each.SecurityPolicyUri: each for each in endpoints if each.SecurityMode == mode}
    if suited and mode == ua.MessageSecurityMode.None_:
        return
    policy = next((policy for policy in _POLICIES if policy.URI in suited), None)
    if policy is None:
        names = {mode: name for name, mode in _MODES.items()}
        offers = {f"{names.get(e.SecurityMode)} ({str(e.SecurityPolicyUri).partition('#')[2]})" for e in endpoints}
        raise ConnectionFailed(
            f"{settings.url} has no usable endpoint with `security` {settings.security}. "
            f"It offers: {', '.join(sorted(offers))}."
        )
    theirs = uacrypto.x509_from_der(suited[policy.URI].ServerCertificate)
    _check_trust(theirs, settings)
    ours = check_pair(settings, credentials)
    assert credentials.private_key
    key = credentials.private_key.get_secret_value().encode()
    client.application_uri = _application_uri(ours)
    await client.set_security(
        policy,
        ours.public_bytes(Encoding.DER),
        uacrypto.CertProperties(key, "pem"),
        server_certificate=theirs.public_bytes(Encoding.DER),
        mode=mode,
    )
    if settings.certificate_login:
        await client.load_client_certificate(ours.public_bytes(Encoding.DER))
        await client.load_private_key(key, extension="pem")


def _check_trust(certificate: x509.Certificate, settings: ConnectorSettings) -> None:
    found = sha256(certificate.public_bytes(Encoding.DER)).hexdigest()
    if not settings.server_certificate or found != _fingerprint(settings.server_certificate):
        raise NotTrusted(
            settings.url, OfferedCertificate(subject=certificate.subject.rfc4514_string(), fingerprint=found)
        )


def _fingerprint(trusted: str) -> str:
    if re.fullmatch("[0-9a-f]{64}", digits := re.sub(r"[:\s]", "", trusted.lower())):
        return digits
    try:
        return sha256(x509.load_pem_x509_certificate(trusted.encode()).public_bytes(Encoding.DER)).hexdigest()
    except ValueError:
        raise ValueError("`server_certificate` is neither a PEM certificate nor a SHA-256 fingerprint.") from None


def _application_uri(certificate: x509.Certificate) -> str:
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier):
                return uri
    raise ValueError("For OPC UA, `certificate` needs an application URI among its alternative names.")


def _self_signed(uri: str) -> tuple[str, SecretStr]:
    key = cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(uri), x509.DNSName(socket.gethostname())]
    uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    subject = {"organizationName": "softgauge"}
    certificate = cert_gen.generate_self_signed_app_certificate(key, "softgauge", subject, names, uses, VALID_DAYS)
    private = key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(Encoding.PEM).decode(), SecretStr(private.decode())
