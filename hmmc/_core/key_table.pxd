# A hash table that numbers 64-bit keys 0, 1, 2, ... in order of first appearance.

from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


cdef struct KeySlot:
    uint64_t key
    int64_t count  # the key's number plus one, so that zeroed memory is an empty table

cdef struct KeyTable:
    KeySlot* slots
    int bits
    int64_t size


cdef inline uint64_t scatter(uint64_t key, int bits) noexcept nogil:
    return (key * 0x9E3779B97F4A7C15ULL) >> (64 - bits)


cdef inline void fetch_key(const KeyTable* table, uint64_t key) noexcept nogil:
    """Start loading the key's slot, without waiting for it."""
    prefetch(table.slots + scatter(key, table.bits))


cdef inline KeySlot* slot_of(const KeyTable* table, uint64_t key) noexcept nogil:
    cdef uint64_t index = scatter(key, table.bits)
    while table.slots[index].count and table.slots[index].key != key:
        index = (index + 1) & ((1ULL << table.bits) - 1)
    return &table.slots[index]


cdef inline int resize_keys(KeyTable* table, int bits) except -1 nogil:
    cdef KeyTable larger = KeyTable(<KeySlot*>calloc(1ULL << bits, sizeof(KeySlot)), bits, table.size)
    cdef int64_t index
    if larger.slots == NULL:
        raise MemoryError()
    for index in range(1LL << table.bits if table.slots else 0):
        if table.slots[index].count:
            slot_of(&larger, table.slots[index].key)[0] = table.slots[index]
    free(table.slots)
    table[0] = larger
    return 0


cdef inline int64_t find_key(const KeyTable* table, uint64_t key) noexcept nogil:
    """The key's number, or -1."""
    return slot_of(table, key).count - 1


cdef inline int64_t add_key(KeyTable* table, uint64_t key) except -1 nogil:
    cdef KeySlot* slot = slot_of(table, key)
    if slot.count:
        return slot.count - 1
    table.size += 1
    slot[0] = KeySlot(key, table.size)
    if table.size >> (table.bits - 1):
        resize_keys(table, table.bits + 2)
    return table.size - 1
