"""What has been shown on the forge, so that it is changed in place and never made twice."""

from dataclasses import asdict, dataclass

from sqlalchemy import bindparam, select

from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import posts

STATUS = "status"  # the key of the status comment

_FIND = select(posts).where(posts.c.mission_id == bindparam("mission"), posts.c.key == bindparam("post"))


@dataclass(frozen=True)
class Post:
    generation: int = 1  # grows where a new one has to replace it
    forge_id: int | None = None  # None: its creation was attempted, and may have succeeded
    digest: str | None = None
    concluded: bool = False


def find(tx: Transaction, mission_id: int, key: str) -> Post | None:
    row = tx.execute(_FIND, {"mission": mission_id, "post": key}).first()
    return Post(row.generation, row.forge_id, row.digest, row.concluded) if row else None


def put(tx: Transaction, mission_id: int, key: str, post: Post) -> None:
    tx.put(posts, mission_id=mission_id, key=key, **asdict(post))
