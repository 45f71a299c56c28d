/* From a place in the source to the addresses that it became. */
#pragma once

#include "probe/binary.h"
#include "probe/request.h"

typedef struct {
    uint64_t address;
    const char *function; /* As the source writes it; the innermost one, if it was inlined. */
    const char *file;     /* NULL when unknown. */
    uint32_t line;
    uint32_t declaration_line; /* Of `function`; 0 if it is unknown, or in another file. */
    bool is_entry;             /* The first instruction of an out-of-line function. */
    bool is_inlined;           /* It lies in an inlined copy. */

    /* With DWARF: the DIEs around the address, innermost first. They run through the innermost
     * function, or inlined copy, on to the out-of-line function, and end with the unit. */
    GArray *scopes; /* Of Dwarf_Die; NULL without DWARF. */
    /* What to add to an address that libdw gives for a range or a location list of that unit. */
    uint64_t list_bias;

    const char *marker_arguments; /* Of an SDT marker, as its note has them; else NULL. */
    uint64_t semaphore_offset;    /* Of its counter in the file, or 0. */
} Site;

/* Of Site, in order of address, and never empty. The strings last as long as `binary`. The moment
 * is ignored: see probe/exits.h. */
GArray *sites_find(Binary *binary, const ProbePlace *place, GError **error);

/* The site at one address. It goes in an array from `sites_new`, which frees it. */
Site site_at(Binary *binary, uint64_t address);
GArray *sites_new(void);
