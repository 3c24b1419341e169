"""Unpacks a compressed body. httpx's own decoder takes a cut one for whole, and unpacks without limit."""

import zlib

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.limits import MAX_REPLY_BYTES

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_BARE_DEFLATE = -zlib.MAX_WBITS


class Unpacker:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._member: zlib._Decompress | None = None

    @classmethod
    def for_encoding(cls, named: str) -> "Unpacker | None":
        """None when there is nothing to unpack. Some servers name a charset here."""
        encoding = named.strip().lower()
        if encoding in ("br", "zstd", "compress"):
            raise TrialError(
                f'the reply is packed with {encoding}. Leave "accept-encoding" unset, which asks for gzip.'
            )
        return cls(encoding) if encoding in ("gzip", "x-gzip", "deflate") else None

    def unpack(self, packed: bytes) -> bytes:
        """Stops once it is past the limit for a reply."""
        parts, room = [], MAX_REPLY_BYTES + 1
        while packed and room:
            if self._member is None or self._member.eof:
                # Some servers send "deflate" without zlib's header, whose first byte ends in 8.
                is_bare = self._encoding == "deflate" and packed[0] & 0x0F != 8
                self._member = zlib.decompressobj(_BARE_DEFLATE if is_bare else _GZIP_OR_ZLIB)
            try:
                parts.append(self._member.decompress(packed, room))
            except zlib.error as error:
                raise RetryableError(f"the reply's {self._encoding} data is damaged ({error})") from None
            room -= len(parts[-1])
            packed = self._member.unused_data
        return b"".join(parts)

    def finish(self) -> None:
        if self._member and not self._member.eof:
            raise RetryableError(f"the reply's {self._encoding} data broke off before its end")
