"""Writes what no Python client can: a header whose name is not UTF-8."""

import socket
import struct
import time


def append_with_header_name(kafka, topic, name, copies):
    records = b"".join(_record(index, name) for index in range(copies))
    now = int(time.time() * 1000)
    tail = struct.pack(">hiqqqhii", 0, copies - 1, now, now, -1, -1, -1, copies) + records
    body = struct.pack(">ibI", 0, 2, _crc32c(tail)) + tail
    batch = struct.pack(">qi", 0, len(body)) + body
    # A Produce request, version 7, for partition 0.
    request = struct.pack(">hhihhhiih", 0, 7, 1, -1, -1, 1, 10_000, 1, len(topic)) + topic.encode()
    request += struct.pack(">iii", 1, 0, len(batch)) + batch
    host, port = kafka.bootstrap.split(":")
    with socket.create_connection((host, int(port))) as broker:
        broker.sendall(struct.pack(">i", len(request)) + request)
        answer = broker.recv(4096)
    assert struct.unpack_from(">h", answer, 22 + len(topic)) == (0,)


def _record(index, name):
    header = _varint(1) + _sized(name) + _sized(b"1")
    return _sized(b"\0" + _varint(0) + _varint(index) + _sized(b"key") + _sized(b"value") + header)


def _sized(data):
    return _varint(len(data)) + data


def _varint(number):
    number, encoded = number << 1, b""
    while number > 0x7F:
        number, encoded = number >> 7, encoded + bytes([number & 0x7F | 0x80])
    return encoded + bytes([number])


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    return crc ^ 0xFFFFFFFF
