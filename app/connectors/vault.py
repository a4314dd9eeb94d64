"""Encrypt passwords, private keys and the URLs of channels, with a key that is not in the database."""

import os
import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256

from cryptography.fernet import Fernet, InvalidToken
from filelock import FileLock
from pydantic import SecretStr

from app.errors import Conflict
from app.settings import Settings


class Vault:
    """Its key is SOFTGAUGE_SECRET_KEY, or else the text of `secret.key` in the home folder."""

    def __init__(self, settings: Settings) -> None:
        self._configured, self._file = settings.secret_key, settings.home / "secret.key"

    def seal(self, secret: SecretStr | None) -> bytes | None:
        if secret is None:
            return None
        if not self._configured:
            self._make_key()
        return self._cipher().encrypt(secret.get_secret_value().encode())

    def open(self, sealed: bytes | None) -> SecretStr | None:
        try:
            return None if sealed is None else SecretStr(self._cipher().decrypt(sealed).decode())
        except (InvalidToken, FileNotFoundError):
            raise Conflict(
                "other_secret_key",
                "Its password or private key was encrypted with another secret key than this host has. Set "
                "SOFTGAUGE_SECRET_KEY to that key, or send the `password` and `private_key` again.",
            ) from None

    def can_open(self, sealed: bytes) -> bool:
        try:
            return self.open(sealed) is not None
        except Conflict:
            return False

    def _make_key(self) -> None:
        with FileLock(f"{self._file}.lock"):
            if not self._file.exists():
                new = self._file.with_suffix(".new")
                with open(new, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    print(secrets.token_hex(32), file=file, flush=True)
                    os.fsync(file.fileno())  # It must outlast a power cut, as what it encrypts will.
                new.rename(self._file)

    def _cipher(self) -> Fernet:
        key = self._configured.get_secret_value() if self._configured else self._file.read_text()
        return Fernet(urlsafe_b64encode(sha256(key.strip().encode()).digest()))
