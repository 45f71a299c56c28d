#include "probe/unit_filter.h"

#include <dwarf.h>

enum {
    FEW_OFFSETS = 4, /* Up to here, a search for each is faster than one pass for all. */
    SIEVE_SIZE = 1 << 16,
    OFFSET_SIZE = 4,
};

struct UnitFilter {
    const char *name;
    Cursor info;
    Cursor abbreviations;
    /* Wherever the name is in .debug_str, as a unit would write that. A linker lets a string share
     * the end of a longer one. */
    GArray *offsets;
    bool sieve[SIEVE_SIZE]; /* By the offsets' hashes. */
};

/* How the functions of a unit get their names. */
typedef struct {
    bool in_place;
    bool indirectly; /* Through an index, or from another unit. */
} Naming;

static uint16_t hash_offset(uint32_t offset)
{
    return (uint16_t)(offset * 0x9e3779b1U >> 16);
}

UnitFilter *unit_filter_new(Units *units, const char *name)
{
    UnitFilter *filter = g_new0(UnitFilter, 1);
    filter->offsets = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    if (!name || !*name || !units->all->len)
        return filter;
    filter->name = name;
    filter->info = units_section(units, ".debug_info");
    filter->abbreviations = units_section(units, ".debug_abbrev");
    Cursor strings = units->sections.strings;
    size_t length = strlen(name);
    for (const uint8_t *at = strings.at;
         at && (at = memmem(at, (size_t)(strings.end - at), name, length)); at++) {
        if (at + length == strings.end || (at[length] && at[length] != '<'))
            continue;
        uint32_t offset = (uint32_t)(at - strings.at);
        offset = load_u32(&offset, strings.swap);
        g_array_append_val(filter->offsets, offset);
        filter->sieve[hash_offset(offset)] = true;
    }
    return filter;
}

void unit_filter_free(UnitFilter *filter)
{
    g_array_unref(filter->offsets);
    g_free(filter);
}

static void note_attribute(Naming *naming, uint64_t attribute, uint64_t form)
{
    if (attribute == DW_AT_name) {
        naming->in_place |= form == DW_FORM_string;
        naming->indirectly |= form != DW_FORM_string && form != DW_FORM_strp;
    } else if (attribute == DW_AT_abstract_origin || attribute == DW_AT_specification) {
        naming->indirectly |= form < DW_FORM_ref1 || form > DW_FORM_ref_udata;
    }
}

static Naming read_naming(Cursor table)
{
    Naming naming = {0};
    while (cursor_uleb(&table)) {
        uint64_t tag = cursor_uleb(&table);
        cursor_u8(&table); /* Whether it has children. */
        for (;;) {
            uint64_t attribute = cursor_uleb(&table);
            uint64_t form = cursor_uleb(&table);
            if (!attribute)
                break;
            if (form == DW_FORM_implicit_const)
                cursor_sleb(&table);
            if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
                note_attribute(&naming, attribute, form);
        }
    }
    naming.indirectly |= table.failed;
    return naming;
}

/* Small bytes abound in DWARF, as does 0xff, so the search leaps between those of the largest other
 * value. That beats memmem on a short needle. */
static bool contains(const Cursor *bytes, const void *needle, size_t size)
{
    const uint8_t *wanted = needle;
    size_t rarest = 0;
    for (size_t i = 1; i < size; i++) {
        if ((uint8_t)(wanted[i] + 1) > (uint8_t)(wanted[rarest] + 1))
            rarest = i;
    }
    if (cursor_remaining(bytes) < size)
        return false;
    const uint8_t *end = bytes->end - (size - rarest - 1);
    for (const uint8_t *at = bytes->at + rarest;
         (at = memchr(at, wanted[rarest], (size_t)(end - at))); at++) {
        if (*(at - rarest) == *wanted && memcmp(at - rarest, wanted, size) == 0)
            return true;
    }
    return false;
}

static bool contains_offset(const UnitFilter *filter, const Cursor *bytes)
{
    const GArray *offsets = filter->offsets;
    if (offsets->len <= FEW_OFFSETS) {
        for (guint i = 0; i < offsets->len; i++) {
            if (contains(bytes, &g_array_index(offsets, uint32_t, i), OFFSET_SIZE))
                return true;
        }
        return false;
    }
    for (const uint8_t *at = bytes->at; bytes->end - at >= OFFSET_SIZE; at++) {
        uint32_t word = load_u32(at, false);
        if (filter->sieve[hash_offset(word)] &&
            memmem(offsets->data, (size_t)offsets->len * OFFSET_SIZE, &word, OFFSET_SIZE))
            return true;
    }
    return false;
}

bool unit_filter_passes(const UnitFilter *filter, Unit *unit)
{
    Dwarf_Die die;
    Dwarf_Off table_offset;
    uint8_t offset_size;
    if (!filter->name || unit_die(unit)->cu != unit->skeleton.cu ||
        !dwarf_cu_die(unit->skeleton.cu, &die, NULL, &table_offset, NULL, &offset_size, NULL,
                      NULL) ||
        offset_size != OFFSET_SIZE)
        return true;
    Cursor table = filter->abbreviations;
    cursor_bytes(&table, table_offset);
    Naming naming = read_naming(table);

    Cursor info = filter->info;
    cursor_bytes(&info, dwarf_dieoffset(&die) - dwarf_cuoffset(&die));
    Cursor bytes = cursor_slice(&info, cursor_u32(&info));
    return naming.indirectly || bytes.failed || contains_offset(filter, &bytes) ||
           (naming.in_place && contains(&bytes, filter->name, strlen(filter->name)));
}
