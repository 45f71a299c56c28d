/* The structure of call frame information: .eh_frame, .debug_frame and .eh_frame_hdr.
 *
 * A section is a run of entries. A function's entry (an FDE) holds a range of code and a program,
 * and points to an entry (a CIE) with what it shares with others. Nothing here trusts its input,
 * and all addresses are link addresses. */
#pragma once

#include "core/cursor.h"

/* Its bytes must outlive all that is parsed from it. */
typedef struct {
    const uint8_t *bytes;
    uint32_t size;
    uint64_t address;
    uint8_t word_size;
    bool swap;
    bool is_debug_frame;
} CfiSection;

typedef struct {
    const CfiSection *section;
    uint64_t start; /* The code is [start, end), and never empty. */
    uint64_t end;
    Cursor common_program; /* Gives the rules at `start`. */
    Cursor program;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t address_encoding;
    bool is_signal_frame;
} CfiFunction;

/* The sorted table of an .eh_frame_hdr. */
typedef struct {
    uint64_t address;
    uint64_t eh_frame_address;
    const uint8_t *table;
    uint32_t count; /* 0 if the linker wrote no table, or one that cannot be searched. */
    bool swap;
} CfiIndex;

/* False if the entry at `offset` is not a well-formed function's. */
bool cfi_parse_function(const CfiSection *section, uint64_t offset, CfiFunction *function);

/* Moves `offset`, which starts at 0, over one entry. False at the end of the section. */
bool cfi_skip_entry(const CfiSection *section, uint32_t *offset);

/* Reads an address in a DW_EH_PE encoding, from a cursor that lies within `section`. */
uint64_t cfi_read_address(const CfiSection *section, Cursor *cursor, uint8_t encoding);

bool cfi_index_parse(const CfiSection *header, CfiIndex *index);

/* For a position below `count`: where the function starts, and its entry's offset in .eh_frame. */
uint64_t cfi_index_start(const CfiIndex *index, uint32_t position);
uint64_t cfi_index_entry(const CfiIndex *index, uint32_t position);

/* How many functions start at or before `address`. Only the last of them can cover it. */
uint32_t cfi_index_rank(const CfiIndex *index, uint64_t address);
