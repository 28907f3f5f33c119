"""Unpacks the zip files that hold models and dictionaries, and refuses one that is swollen."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

_MOST_MEMBERS = 50_000
_MOST_SHRINKAGE = 20  # Measured numbers shrink by under half, and their text to about a third.
_SPARE_BYTES, _SPARE_TEXT_BYTES = 256 << 20, 4 << 20  # What may shrink further, such as constant columns.


def unpack(content: bytes, most_bytes: int, text: str) -> dict[str, bytes]:
    """The members by name. ``text`` names the one with JSON, which takes far more memory once it is parsed.

    Raises ValueError, before anything is unpacked, if the sizes are beyond those of a real file.
    """
    with ZipFile(BytesIO(content)) as archive:
        members = archive.infolist()
        if len(members) > _MOST_MEMBERS or {member.compress_type for member in members} - {ZIP_STORED, ZIP_DEFLATED}:
            raise ValueError("it is packed in another way")
        limit = min(most_bytes, _SPARE_BYTES + _MOST_SHRINKAGE * len(content))
        if sum(member.file_size for member in members) > limit:
            raise ValueError(f"it unpacks to more than {limit >> 20:,} MB")
        described = archive.getinfo(text)
        if described.file_size > _SPARE_TEXT_BYTES + _MOST_SHRINKAGE * min(described.compress_size, len(content)):
            raise ValueError(f"its description unpacks to {described.file_size >> 20:,} MB")
        unpacked = {}
        for member in members:
            with archive.open(member) as file:  # A plain read() would unpack all that there is, whatever is declared.
                unpacked[member.filename] = file.read(member.file_size)
        return unpacked
