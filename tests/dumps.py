"""What somebody who has a dump of the database can read in it."""

import base64

from harness import POSTGRES


def forms_of(text):
    """As it is, and in base64 at each of the three alignments. A dump writes bytes in hexadecimal."""
    plain = text.encode()
    forms = [plain, *(base64.b64encode(plain[skip:])[:-4] for skip in range(3))]
    return forms + [form.hex().encode() for form in forms]


def tables_showing(user, text):
    """A plain dump holds every value decompressed."""
    dump = user.call(POSTGRES / "pg_dump", "--data-only", user.database()).stdout
    tables = dump.split(b"\nCOPY public.")[1:]
    return {table.split()[0].decode() for table in tables if any(form in table for form in forms_of(text))}
