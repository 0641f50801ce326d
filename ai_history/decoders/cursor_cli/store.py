"""Access to a chat's `store.db`: one metadata row, and blobs."""

from ai_history.decoders.base import CorruptRecord, Database, ProtobufMessage, Record, get_str, parse_record
from ai_history.decoders.cursor.blobs import read_protobuf_blob

ROOT_IN_FLIGHT, ROOT_TURNS, ROOT_WORKSPACES, ROOT_BRANCH, ROOT_STARTED = 4, 8, 9, 19, 26
ROOT_TIME_ZONE = 27


class BlobStore:
    """A subclass overrides the queries and the metadata methods for other tables with the same blobs."""

    BLOB_QUERY = "SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?"
    JSON_IDS_QUERY = "SELECT id FROM blobs WHERE substr(CAST(data AS BLOB), 1, 1) = x'7b' ORDER BY rowid"

    def __init__(self, database: Database) -> None:
        """Raise ValueError if the store is corrupt."""
        self._database = database
        self.meta = self.read_meta(database)
        self.root: ProtobufMessage = read_protobuf_blob(self.fetch_blob, self.get_root_reference())

    def read_meta(self, database: Database) -> Record:
        """Return the store's metadata. It contains an encryption key, and must not be exported whole."""
        raw = database.fetch_value("SELECT CAST(value AS TEXT) FROM meta WHERE key = '0'") or "{}"
        meta = parse_record(bytes.fromhex(raw) if raw.isalnum() else raw, "meta")
        if isinstance(meta, CorruptRecord):
            raise ValueError(meta.reason)
        return meta

    def get_root_reference(self) -> bytes:
        return bytes.fromhex(get_str(self.meta, "latestRootBlobId"))

    def fetch_blob(self, blob_id: str) -> bytes | None:
        data: bytes | None = self._database.fetch_value(self.BLOB_QUERY, blob_id)
        return data

    def fetch_json_blob_ids(self) -> list[str]:
        """Return the ids of the blobs that start with `{`, in insertion order."""
        return [row["id"] for row in self._database.fetch_rows(self.JSON_IDS_QUERY)]
