"""Read Protocol Buffers without a schema. The caller specifies the type of each field."""

VARINT, LENGTH_DELIMITED = 0, 2
FIXED_SIZES = {1: 8, 5: 4}  # by wire type


class ProtobufMessage:
    """One level of a message; invalid `data` raises ValueError. An absent or mistyped field reads as empty."""

    def __init__(self, data: bytes = b"") -> None:
        self._numbers: dict[int, int] = {}
        self._chunks: dict[int, list[bytes]] = {}
        offset = 0
        while offset < len(data):
            key, offset = _read_varint(data, offset)
            field, wire_type = key >> 3, key & 7
            if not field:
                raise ValueError(f"invalid protobuf: field number 0 before offset {offset}")
            if wire_type == VARINT:
                self._numbers[field], offset = _read_varint(data, offset)
            elif wire_type == LENGTH_DELIMITED:
                size, offset = _read_varint(data, offset)
                self._chunks.setdefault(field, []).append(data[offset : offset + size])
                offset += size
            elif size := FIXED_SIZES.get(wire_type, 0):
                self._numbers[field] = int.from_bytes(data[offset : offset + size], "little")
                offset += size
            else:
                raise ValueError(f"invalid protobuf: unsupported wire type {wire_type} before offset {offset}")
        if offset > len(data):
            raise ValueError(f"invalid protobuf: truncated at {len(data)} bytes; expected {offset}")

    @property
    def field_numbers(self) -> list[int]:
        return sorted({*self._numbers, *self._chunks})

    def get_int(self, field: int) -> int:
        """Return an integer, enum or bool. A negative value is stored in 64 bits, whatever its declared type."""
        value = self._numbers.get(field, 0)
        return value - (1 << 64) if value >> 63 else value

    def get_repeated_bytes(self, field: int) -> list[bytes]:
        return self._chunks.get(field, [])

    def get_bytes(self, field: int) -> bytes:
        return self._chunks.get(field, [b""])[-1]

    def get_str(self, field: int) -> str:
        return self.get_bytes(field).decode(errors="replace")

    def get_message(self, field: int) -> "ProtobufMessage":
        return ProtobufMessage(self.get_bytes(field))

    def get_messages(self, field: int) -> list["ProtobufMessage"]:
        return [ProtobufMessage(chunk) for chunk in self.get_repeated_bytes(field)]


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Decode the varint at `offset` in `data`, and return (value, next_offset)."""
    value = 0
    for index, byte in enumerate(data[offset : offset + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value & (1 << 64) - 1, offset + index + 1
    raise ValueError(f"invalid protobuf varint at offset {offset}: not terminated within 10 bytes")
