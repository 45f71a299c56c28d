/* The rows of a listing as lines of text with jump arrows, for a pipe and for the terminal
 * interface alike. */
#pragma once

#include "query/listing_rows.h"

typedef struct {
    ListingMode mode;
    Syntax syntax;
    bool local_shares; /* Of the routine's own costs, and not of all. */
    bool with_amounts;
    bool with_samples;
    bool with_bytes;
    bool with_places; /* Each instruction's file and line. */
    bool full_paths;
    bool as_offsets; /* Addresses count from the start of the function. */
    bool without_arrows;
    bool unicode;
} ListingStyle;

typedef enum {
    TONE_PLAIN,
    TONE_FAINT,
    TONE_SOURCE,
    TONE_ACCENT,
    TONE_WARM,
    TONE_HOT,
} Tone;

/* Takes a line's pieces from left to right. The text is untrusted. */
typedef void Brush(void *data, Tone tone, const char *text);

typedef struct {
    const Listing *listing;
    ListingStyle style;
    GArray *rows;               /* Of ListingRow. */
    uint32_t *instruction_rows; /* By the instruction's position; zeros where none is shown. */
    struct ArrowCells *arrows;  /* By row. */
    int lane_count;
    int address_width;
    int bytes_width;
} ListingLayout;

ListingLayout *listing_layout_new(const Listing *listing, const ListingStyle *style);
void listing_layout_free(ListingLayout *layout);

static inline const ListingRow *listing_layout_row(const ListingLayout *layout, uint32_t row)
{
    return &g_array_index(layout->rows, ListingRow, row);
}

/* The routine, its object and its costs. Untrusted; free it with g_free. */
char *listing_caption(const Listing *listing);

void listing_paint_heading(const ListingLayout *layout, Brush *brush, void *data);

/* The arrow that leads to the row `marked` stands out. UINT32_MAX marks none. */
void listing_paint_row(const ListingLayout *layout, uint32_t row, uint32_t marked, Brush *brush,
                       void *data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ListingLayout, listing_layout_free)
