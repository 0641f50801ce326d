"""Protocol Buffers for made-up stores."""


def encode_varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + encode_varint(number >> 7)


def encode_message(fields):
    """`{field: value}`, where a value is an int, text, bytes, a dict for a message, or a list of those."""
    data = b""
    for field, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                data += encode_varint(field << 3) + encode_varint(value)
            else:
                chunk = (
                    encode_message(value)
                    if isinstance(value, dict)
                    else value.encode()
                    if isinstance(value, str)
                    else value
                )
                data += encode_varint(field << 3 | 2) + encode_varint(len(chunk)) + chunk
    return data
