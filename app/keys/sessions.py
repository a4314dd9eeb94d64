"""A browser's sign-in: a token that stands for a key until it signs out, goes unused, or the key is revoked."""

import secrets
from datetime import timedelta

import sqlalchemy as sa

from app.infra.database import Database, now
from app.keys.service import Keys, digest
from app.keys.tables import sessions
from app.web.access import Caller

LIFETIME = timedelta(days=30)


class LoginSessions:
    """The console's sign-ins. A token is the key's digest and a random part, and only its own digest is stored."""

    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    def open(self, secret: bytes) -> str:
        token = f"{digest(secret).hex()}.{secrets.token_hex(32)}"
        with self._database.writing() as connection:
            connection.execute(sessions.delete().where(sessions.c.expires < now()))
            connection.execute(sessions.insert().values(digest=digest(token.encode()), expires=now() + LIFETIME))
        return token

    def resume(self, token: str) -> Caller | None:
        valid = sa.select(sessions).where(sessions.c.digest == digest(token.encode()), sessions.c.expires > now())
        with self._database.reading() as connection:
            found = connection.execute(valid).first()
        return None if found is None else self._keys.holder(bytes.fromhex(token.partition(".")[0]))

    def renew(self, token: str) -> bool:
        """Give a sign-in its whole lifetime again, at most once a day. Return whether that was due."""
        own = sessions.c.digest == digest(token.encode())
        due = sa.select(sessions).where(own, sessions.c.expires.between(now(), now() + LIFETIME - timedelta(days=1)))
        with self._database.reading() as connection:
            if connection.execute(due).first() is None:
                return False
        with self._database.writing() as connection:
            connection.execute(sessions.update().where(own).values(expires=now() + LIFETIME))
        return True

    def close(self, token: str) -> None:
        with self._database.writing() as connection:
            connection.execute(sessions.delete().where(sessions.c.digest == digest(token.encode())))
