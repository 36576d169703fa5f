"""pad_loader.py FILE: makes the last segment of a copy of the loader end at a multiple of 64 KiB.

The loader allocates from the rest of its last page, of which `qemu -p` maps only 4 KiB. That
happens before whole_pages.c can run.
"""

import struct
import sys
from pathlib import Path

PAGE_BYTES = 65536
PT_LOAD = 1
HEADER = struct.Struct("<32xQ16xH")
SEGMENT = struct.Struct("<IIQQQQQQ")
ADDRESS, MEMORY_BYTES = 3, 6

path = Path(sys.argv[1])
image = bytearray(path.read_bytes())
table, count = HEADER.unpack_from(image)
offsets = range(table, table + count * SEGMENT.size, SEGMENT.size)
last = max(offset for offset in offsets if SEGMENT.unpack_from(image, offset)[0] == PT_LOAD)
fields = list(SEGMENT.unpack_from(image, last))
fields[MEMORY_BYTES] += -(fields[ADDRESS] + fields[MEMORY_BYTES]) % PAGE_BYTES
SEGMENT.pack_into(image, last, *fields)
path.write_bytes(image)
