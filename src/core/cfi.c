#include "core/cfi.h"

#include <dwarf.h>

enum {
    /* Real ones take a few dozen bytes. Each is parsed once for every function that shares it. */
    COMMON_ENTRY_LIMIT = 1024,
    INDEX_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4,
    INDEX_PAIR_SIZE = 8,
};

typedef struct {
    Cursor body; /* What follows the entry's id. */
    bool is_common;
    uint64_t common_offset; /* For a function's entry. */
} Entry;

static Cursor section_cursor(const CfiSection *section, uint64_t offset)
{
    Cursor cursor = cursor_make(section->bytes, section->size, section->swap);
    cursor_bytes(&cursor, offset);
    return cursor;
}

static Cursor read_entry_bytes(Cursor *cursor, bool *is_64_bit)
{
    uint64_t length = cursor_u32(cursor);
    *is_64_bit = length == UINT32_MAX;
    return cursor_slice(cursor, *is_64_bit ? cursor_u64(cursor) : length);
}

static bool read_entry(const CfiSection *section, uint64_t offset, Entry *entry)
{
    Cursor cursor = section_cursor(section, offset);
    bool is_64_bit;
    entry->body = read_entry_bytes(&cursor, &is_64_bit);
    if (entry->body.failed)
        return false;
    if (section->is_debug_frame) {
        entry->common_offset = cursor_word(&entry->body, is_64_bit ? 8 : 4);
        entry->is_common = entry->common_offset == (is_64_bit ? UINT64_MAX : UINT32_MAX);
    } else {
        uint64_t here = (uint64_t)(entry->body.at - section->bytes);
        uint32_t distance = cursor_u32(&entry->body);
        entry->common_offset = here - distance;
        entry->is_common = distance == 0;
    }
    return !entry->body.failed;
}

bool cfi_skip_entry(const CfiSection *section, uint32_t *offset)
{
    Cursor cursor = section_cursor(section, *offset);
    bool is_64_bit;
    read_entry_bytes(&cursor, &is_64_bit);
    if (cursor.failed)
        return false;
    *offset = (uint32_t)(cursor.at - section->bytes);
    return true;
}

/* The number in an encoded address, before any base is added. */
static uint64_t read_number(const CfiSection *section, Cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return cursor_word(cursor, section->word_size);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_address(const CfiSection *section, Cursor *cursor, uint8_t encoding)
{
    uint64_t base = 0;
    if ((encoding & 0xf0) == DW_EH_PE_pcrel && !cursor->failed)
        base = section->address + (uint64_t)(cursor->at - section->bytes);
    else if ((encoding & 0xf0) != DW_EH_PE_absptr)
        cursor_fail(cursor);
    uint64_t address = base + read_number(section, cursor, encoding);
    return section->word_size == 4 ? (uint32_t)address : address;
}

static bool parse_augmentation(const char *letters, Cursor data, CfiFunction *function)
{
    for (; *letters; letters++) {
        switch (*letters) {
        case 'R':
            function->address_encoding = cursor_u8(&data);
            break;
        case 'S':
            function->is_signal_frame = true;
            break;
        case 'P': /* The personality routine. */
            read_number(function->section, &data, cursor_u8(&data));
            break;
        case 'L': /* How the address of the exception table is encoded. */
            cursor_u8(&data);
            break;
        case 'B': /* arm64: the other signing key, and a tagged stack. */
        case 'G':
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool parse_common(uint64_t offset, CfiFunction *function, bool *is_augmented)
{
    Entry entry;
    if (!read_entry(function->section, offset, &entry) || !entry.is_common ||
        cursor_remaining(&entry.body) > COMMON_ENTRY_LIMIT)
        return false;
    Cursor *body = &entry.body;
    uint8_t version = cursor_u8(body);
    if (version != 1 && version != 3 && version != 4)
        return false;
    const char *letters = cursor_string(body);
    if (version == 4) {
        uint8_t address_size = cursor_u8(body);
        uint8_t segment_size = cursor_u8(body);
        if (address_size != function->section->word_size || segment_size != 0)
            return false;
    }
    function->code_alignment = cursor_uleb(body);
    function->data_alignment = cursor_sleb(body);
    function->return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);

    *is_augmented = letters[0] == 'z';
    Cursor data = cursor_slice(body, *is_augmented ? cursor_uleb(body) : 0);
    function->common_program = *body;
    return parse_augmentation(*is_augmented ? letters + 1 : letters, data, function);
}

bool cfi_parse_function(const CfiSection *section, uint64_t offset, CfiFunction *function)
{
    *function = (CfiFunction){.section = section, .address_encoding = DW_EH_PE_absptr};
    Entry entry;
    bool is_augmented;
    if (!read_entry(section, offset, &entry) || entry.is_common ||
        !parse_common(entry.common_offset, function, &is_augmented))
        return false;
    Cursor *body = &entry.body;
    function->start = cfi_read_address(section, body, function->address_encoding);
    function->end = function->start + read_number(section, body, function->address_encoding);
    if (is_augmented)
        cursor_bytes(body, cursor_uleb(body));
    function->program = *body;
    return !body->failed && function->start < function->end;
}

bool cfi_index_parse(const CfiSection *header, CfiIndex *index)
{
    *index = (CfiIndex){.address = header->address, .swap = header->swap};
    Cursor cursor = section_cursor(header, 0);
    uint8_t version = cursor_u8(&cursor);
    uint8_t address_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor);
    uint8_t table_encoding = cursor_u8(&cursor);
    index->eh_frame_address = cfi_read_address(header, &cursor, address_encoding);
    if (version != 1 || cursor.failed)
        return false;
    uint64_t count = cfi_read_address(header, &cursor, count_encoding);
    index->table = cursor_array(&cursor, count, INDEX_PAIR_SIZE);
    if (!cursor.failed && table_encoding == INDEX_ENCODING)
        index->count = (uint32_t)count;
    return true;
}

static uint64_t index_address(const CfiIndex *index, uint32_t position, size_t field)
{
    const uint8_t *bytes = index->table + (size_t)position * INDEX_PAIR_SIZE + field;
    return index->address + (uint64_t)(int32_t)load_u32(bytes, index->swap);
}

uint64_t cfi_index_start(const CfiIndex *index, uint32_t position)
{
    return index_address(index, position, 0);
}

uint64_t cfi_index_entry(const CfiIndex *index, uint32_t position)
{
    return index_address(index, position, sizeof(uint32_t)) - index->eh_frame_address;
}

uint32_t cfi_index_rank(const CfiIndex *index, uint64_t address)
{
    uint32_t low = 0;
    uint32_t high = index->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (cfi_index_start(index, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
