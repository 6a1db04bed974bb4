"""Edits a GPU core dump, to make those that the simulator does not write."""

import struct
from collections import namedtuple

HEADER = struct.Struct("<IIQQQQIIQQ")
Section = namedtuple("Section", "name type flags address offset size link info alignment entry_size")
GLOBAL_MEMORY, REGISTERS, IMAGE, MULTIPROCESSORS, WARPS, THREADS = (0x80000000 + n for n in (2, 5, 7, 11, 14, 15))


class Elf:
    def __init__(self, data):
        self.data = bytearray(data)
        (self.table,) = struct.unpack_from("<Q", data, 40)
        count, names = struct.unpack_from("<HH", data, 60)
        self.sections = [Section(*HEADER.unpack_from(data, self.table + at * HEADER.size)) for at in range(count)]
        self.names = self.contents(self.sections[names])

    def contents(self, section):
        return bytes(self.data[section.offset : section.offset + section.size])

    def named(self, name):
        return next(one for one in self.sections if self.names.startswith(name.encode() + b"\0", one.name))


class CoreDump(Elf):
    def of_type(self, kind):
        return [section for section in self.sections if section.type == kind]

    def image(self):
        (section,) = self.of_type(IMAGE)
        return Elf(self.contents(section))

    def replace_in_image(self, name, contents):
        start = self.of_type(IMAGE)[0].offset + self.image().named(name).offset
        self.data[start : start + len(contents)] = contents

    def set_in_each(self, kind, offset, form, *values):
        for table in self.of_type(kind):
            for entry in range(table.offset, table.offset + table.size, table.entry_size):
                struct.pack_into(form, self.data, entry + offset, *values)

    def fault_at(self, address):
        self.set_in_each(WARPS, 0, "<Q", address)
        self.set_in_each(THREADS, 0, "<Q", address)

    def set_exception(self, number):
        faulted = self.of_type(THREADS)[-1]
        self.set_in_each(MULTIPROCESSORS, 8, "<I", 0)
        for entry in range(faulted.offset, faulted.offset + faulted.size, faulted.entry_size):
            struct.pack_into("<I", self.data, entry + 32, number)

    def write_with_memory(self, path, size, more_sections=0):
        """The memory is a hole in the file. So many sections need ELF's extended count."""
        start = len(self.data)
        added = [Section(0, GLOBAL_MEMORY, 0, 1 << 40, start, size, 0, 0, 0, 0)]
        added += [Section(0, REGISTERS, 0, 0, start, 0, 0, 0, 0, 4)] * more_sections
        sections = [self.sections[0]._replace(size=len(self.sections) + len(added)), *self.sections[1:], *added]
        data = bytearray(self.data)
        struct.pack_into("<Q", data, 40, start + size)
        struct.pack_into("<H", data, 60, 0)
        with path.open("wb") as file:
            file.write(data)
            file.seek(start + size)
            file.write(b"".join(HEADER.pack(*section) for section in sections))
