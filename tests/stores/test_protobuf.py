import os
import random
from collections import Counter

import pytest

from ai_history.stores.protobuf import ProtobufMessage
from tests.protobuf_writer import encode_message


def test_fields_are_read_as_the_requested_type():
    message = ProtobufMessage(
        b"\x08\x96\x01\x12\x02hi\x1a\x02\x08\x07\x1a\x02\x08\x09\x25\x01\x02\0\0\x29\x03\0\0\0\0\0\0\0"
    )
    assert message.field_numbers == [1, 2, 3, 4, 5]
    assert (message.get_int(1), message.get_str(2), message.get_int(4), message.get_int(5)) == (150, "hi", 513, 3)
    assert [inner.get_int(1) for inner in message.get_messages(3)] == [7, 9]


def test_absent_and_mistyped_fields_are_empty():
    message = ProtobufMessage(encode_message({1: 5, 2: "text"}))
    assert (
        message.get_str(1),
        message.get_int(2),
        message.get_repeated_bytes(3),
        message.get_message(3).field_numbers,
    ) == ("", 0, [], [])


@pytest.mark.parametrize("data", [b"\x08", b"\x08" + b"\xff" * 11, b"\x12\x05hi", b"\x0b", b"\0\0", b"\x0d\0"])
def test_corrupt_message_raises_value_error(data):
    with pytest.raises(ValueError, match="invalid protobuf"):
        ProtobufMessage(data)


def test_random_messages_read_back_and_their_mutations_parse_or_are_rejected():
    chance = random.Random(7)
    outcomes = Counter()
    for _ in range(3000 * int(os.environ.get("PYTEST_ROUNDS", "1"))):
        fields = chance.sample(range(1, 5000), 6)
        numbers = {field: chance.randrange(-(2**63), 2**63) >> chance.randrange(64) for field in fields[:3]}
        chunks = {field: [chance.randbytes(chance.randrange(200)) for _ in range(2)] for field in fields[3:]}
        data = bytearray(encode_message(numbers | chunks))
        message = ProtobufMessage(bytes(data))
        assert {field: message.get_int(field) for field in numbers} == numbers
        assert {field: message.get_repeated_bytes(field) for field in chunks} == chunks

        at = chance.randrange(len(data))
        data[at : at + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        try:
            mutated = ProtobufMessage(bytes(data))
        except ValueError:
            outcomes["refused"] += 1
        else:
            outcomes["parsed"] += 1
            assert sum(
                len(chunk) for field in mutated.field_numbers for chunk in mutated.get_repeated_bytes(field)
            ) < len(data)
    assert min(outcomes["refused"], outcomes["parsed"]) > 500
