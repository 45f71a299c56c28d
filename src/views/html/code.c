#include "views/html/code.h"

#include "query/listing_rows.h"

#include <inttypes.h>

enum {
    HOTTEST_COUNT = 24, /* By self cost. */
    CALLER_COUNT = 16,  /* Of the rest, by total cost. */
    INSTRUCTION_BUDGET = 60000,
    PATHS_WEIGHED = 2000,
};

#define LEAST_SELF_PERCENT 0.2
#define LEAST_TOTAL_PERCENT 2.0

typedef struct {
    PageTree *tree;
    FrameTable *frames;
    json_object *listings;
    GByteArray *outer_slots;
    uint32_t *slot_of_frame;
    uint32_t next_slot; /* The first of the listing at hand: its lines, then its instructions. */
} Coder;

static uint32_t line_slot(const Coder *coder, const ListingLine *line)
{
    return line ? coder->next_slot + line->index : 0;
}

static uint32_t instruction_slot(const Coder *coder, const Listing *listing,
                                 const ListingInstruction *instruction)
{
    return coder->next_slot + listing->lines->len + (instruction - listing->instructions);
}

static void add_row(json_object *rows, const char *kind, uint32_t slot, uint32_t depth,
                    const char *label, const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text ?: "", "\t", -1);
    g_autofree char *spaced = g_strjoinv("    ", parts);
    json_object *row = json_object_new_array_ext(5);
    json_object_array_add(row, json_text(kind));
    json_object_array_add(row, json_object_new_int64(slot));
    json_object_array_add(row, json_object_new_int64(depth));
    json_object_array_add(row, json_text(label));
    json_object_array_add(row, json_text(spaced));
    json_object_array_add(rows, row);
}

static void add_instruction(json_object *rows, uint32_t slot, const Instruction *code)
{
    g_autofree char *address = g_strdup_printf("%" PRIx64, code->address);
    g_autofree char *text = g_strdup_printf("%-7s %s%s%s", code->mnemonic, code->operands,
                                            code->remark ? "  # " : "", code->remark ?: "");
    add_row(rows, "instruction", slot, 0, address, text);
}

static void add_line(const Coder *coder, json_object *rows, const ListingRow *row)
{
    const ListingLine *line = row->line;
    if (row->kind == ROW_HEADING) {
        g_autofree char *text = g_strjoin(" in ", line->function, line->file, NULL);
        add_row(rows, "heading", 0, line->depth, NULL, text);
        return;
    }
    uint32_t number = row->kind == ROW_CONTEXT ? row->number : line->number;
    g_autofree char *label = g_strdup_printf("%u", number);
    add_row(rows, "line", row->kind == ROW_LINE ? line_slot(coder, line) : 0, line->depth, label,
            line->text ? source_text_line(line->text, number) : NULL);
}

static void add_rows(const Coder *coder, json_object *out, const Listing *listing, ListingMode mode)
{
    g_autoptr(GArray) rows = listing_rows(listing, mode);
    for (guint i = 0; i < rows->len; i++) {
        const ListingRow *row = &g_array_index(rows, ListingRow, i);
        if (row->kind == ROW_INSTRUCTION)
            add_instruction(out, instruction_slot(coder, listing, row->instruction),
                            &row->instruction->code);
        else if (row->kind == ROW_PART)
            add_row(out, "heading", 0, 0, NULL, row->instruction->part->name);
        else if (row->kind == ROW_GAP)
            add_row(out, "gap", 0, 0, NULL, NULL);
        else
            add_line(coder, out, row);
    }
}

static void assign_slots(Coder *coder, const Listing *listing)
{
    for (guint i = 0; i < listing->lines->len; i++)
        column_add(coder->outer_slots,
                   line_slot(coder, ((const ListingLine *)listing->lines->pdata[i])->caller));
    g_auto(PageNumbers) by_offset = {0};
    for (uint32_t i = 0; i < listing->instruction_count; i++) {
        const ListingInstruction *instruction = &listing->instructions[i];
        column_add(coder->outer_slots, line_slot(coder, instruction->line));
        for (uint32_t byte = 0; byte < instruction->code.size; byte++)
            page_numbers_insert(&by_offset, instruction->code.offset + byte, NULL)->value =
                instruction_slot(coder, listing, instruction);
    }
    for (guint i = 0; i < listing->routine->frames->len; i++) {
        FrameId frame = g_array_index(listing->routine->frames, FrameId, i);
        const uint32_t *slot =
            page_numbers_find(&by_offset, frame_table_frame(coder->frames, frame).offset);
        coder->slot_of_frame[frame] = slot ? *slot : 0;
    }
    coder->next_slot += listing->lines->len + listing->instruction_count;
}

/* The listing's own costs only decide which inlined calls are opened, and a part of the paths
 * tells that much sooner. */
static void thin_out(GArray *paths)
{
    guint stride = paths->len / PATHS_WEIGHED + 1;
    guint count = 0;
    for (guint i = 0; i < paths->len; i += stride)
        g_array_index(paths, uint32_t, count++) = g_array_index(paths, uint32_t, i);
    g_array_set_size(paths, count);
}

static void add_listing(Coder *coder, const Selections *selections, Routine *routine)
{
    if (coder->next_slot > INSTRUCTION_BUDGET)
        return;
    FrameId frame = g_array_index(routine->frames, FrameId, 0);
    json_object *entry = json_append_object(coder->listings);
    json_set_integer(
        entry, "fn",
        page_tree_function(coder->tree, place_of_sample(coder->frames, frame).function));
    json_object *notices = json_set_array(entry, "notices");
    json_object *source = json_set_array(entry, "source");
    json_object *mixed = json_set_array(entry, "mixed");
    thin_out(routine->paths[0]);
    g_autoptr(GError) trouble = NULL;
    g_autoptr(Listing) listing = listing_new(selections, routine, SYNTAX_ATT, &trouble);
    if (!listing) {
        json_object_array_add(notices, json_text(trouble->message));
        return;
    }
    for (guint i = 0; i < listing->notices->len; i++)
        json_object_array_add(notices, json_text(listing->notices->pdata[i]));
    if (listing->lines->len)
        add_rows(coder, source, listing, LISTING_SOURCE);
    add_rows(coder, mixed, listing, LISTING_BOTH);
    assign_slots(coder, listing);
}

static int compare_totals(const void *left, const void *right)
{
    return cost_compare((*(Routine *const *)left)->total[0], (*(Routine *const *)right)->total[0]);
}

uint32_t *page_add_code(Page *page, PageTree *tree, const Catalog *catalog, const Metric *metric,
                        const Lens *lens)
{
    FrameTable *frames = catalog->profile->frames;
    Coder coder = {tree,
                   frames,
                   json_set_array(page->index, "listings"),
                   page_column(page, "slot.outer"),
                   g_new0(uint32_t, frame_table_count(frames) + 1),
                   .next_slot = 1};
    column_add(coder.outer_slots, 0);
    Measures measures = measures_of(metric);
    g_auto(Selections) selections = {0};
    routines_select(&selections, catalog, lens, &measures);
    Cost whole = selections.selections[0]->kept;
    g_autoptr(GPtrArray) routines = routines_sampled(&selections, NULL);
    g_autoptr(GPtrArray) callers = g_ptr_array_new();
    for (guint i = 0; i < routines->len; i++) {
        Routine *routine = routines->pdata[i];
        if (i < HOTTEST_COUNT && cost_percent(routine->self[0], whole) >= LEAST_SELF_PERCENT)
            add_listing(&coder, &selections, routine);
        else if (cost_percent(routine->total[0], whole) >= LEAST_TOTAL_PERCENT &&
                 object_key(routine->object)->kind == OBJECT_FILE)
            g_ptr_array_add(callers, routine);
    }
    g_ptr_array_sort(callers, compare_totals);
    for (guint i = 0; i < MIN(callers->len, CALLER_COUNT); i++)
        add_listing(&coder, &selections, callers->pdata[i]);
    return coder.slot_of_frame;
}
