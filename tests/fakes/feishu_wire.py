"""Feishu's encodings, written without its SDK: protobuf frames, and the webhook's cipher and signature."""

import base64
import hashlib
import io
import json
import secrets
import time
from dataclasses import dataclass

from Crypto.Cipher import AES
from Crypto.Util.Padding import pad

CONTROL, DATA = 0, 1


@dataclass
class Frame:
    method: int
    headers: dict[str, str]
    payload: bytes = b""
    service: int = 0
    sequence: int = 0

    def encode(self):
        pairs = [_write((1, key.encode()), (2, value.encode())) for key, value in self.headers.items()]
        head = [(1, self.sequence), (2, self.sequence), (3, self.service), (4, self.method)]
        return _write(*head, *((5, pair) for pair in pairs), (8, self.payload))

    @classmethod
    def decode(cls, data):
        fields = list(_read(data))
        pairs = [dict(_read(value)) for number, value in fields if number == 5]
        headers = {pair[1].decode(): pair[2].decode() for pair in pairs}
        single = dict(fields)
        return cls(single[4], headers, single.get(8, b""), single[3], single[1])


def _write(*fields):
    out = bytearray()

    def varint(number):
        while number >= 0x80:
            number, low = divmod(number, 0x80)
            out.append(low + 0x80)
        out.append(number)

    for number, value in fields:
        if isinstance(value, bytes):
            varint(number * 8 + 2)
            varint(len(value))
            out.extend(value)
        else:
            varint(number * 8)
            varint(value)
    return bytes(out)


def _read(data):
    stream = io.BytesIO(data)

    def varint():
        total, scale = 0, 1
        while (byte := stream.read(1)[0]) >= 0x80:
            total, scale = total + (byte - 0x80) * scale, scale * 0x80
        return total + byte * scale

    while stream.tell() < len(data):
        number, kind = divmod(varint(), 8)
        yield number, stream.read(varint()) if kind == 2 else varint()


def encrypted(plain, key):
    cipher = AES.new(hashlib.sha256(key.encode()).digest(), AES.MODE_CBC)
    sealed = cipher.iv + cipher.encrypt(pad(plain, AES.block_size))
    return json.dumps({"encrypt": base64.b64encode(sealed).decode()}).encode()


def signature_headers(body, key, timestamp=None):
    timestamp, nonce = timestamp or str(int(time.time())), secrets.token_hex(8)
    return {
        "X-Lark-Request-Timestamp": timestamp,
        "X-Lark-Request-Nonce": nonce,
        "X-Lark-Signature": hashlib.sha256(f"{timestamp}{nonce}{key}".encode() + body).hexdigest(),
    }
