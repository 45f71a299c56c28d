#include "query/sections.h"

#include "query/probe_sheets.h"

enum {
    TOP_ROWS = 5,
    HISTOGRAM_ROWS = 32,
};

/* Everything waits and allocates in these, so the cost is shown at whoever called them. */
static const char *const runtimes[] = {"kernel", "libc",      "libpthread", "libstdc++",
                                       "libc++", "ld-linux*", "vdso"};

static const struct {
    const char *title;
    SyntheticKind kinds[6]; /* Those that the profile has are its columns. */
    Keys keys;
    uint32_t rows;
    const char *where;
    bool is_optional; /* It is left out if it has no rows. */
} sections[] = {
    {"Waiting", {SYNTHETIC_OFF_CPU}, {2, {DIMENSION_STATE, DIMENSION_FUNCTION}}, TOP_ROWS},
    {"Woken by",
     {SYNTHETIC_OFF_CPU},
     {2, {DIMENSION_WAKER, DIMENSION_FUNCTION}},
     TOP_ROWS,
     "waker != \"-\"",
     true},
    {"Locks", {SYNTHETIC_LOCK_WAIT}, {2, {DIMENSION_FUNCTION, DIMENSION_LOCK}}, TOP_ROWS},
    {"Lock holders",
     {SYNTHETIC_LOCK_HELD},
     {2, {DIMENSION_FUNCTION, DIMENSION_LOCK}},
     TOP_ROWS,
     NULL,
     true},
    {"I/O",
     {SYNTHETIC_IO_WAIT, SYNTHETIC_IO_BYTES, SYNTHETIC_IO_CALLS},
     {2, {DIMENSION_OPERATION, DIMENSION_PATH}},
     TOP_ROWS},
    {"I/O sizes", {SYNTHETIC_IO_CALLS}, {1, {DIMENSION_SIZE}}, HISTOGRAM_ROWS, "size >= 0", true},
    {"Heap",
     {SYNTHETIC_ALLOCATED, SYNTHETIC_ALLOCATIONS, SYNTHETIC_TEMPORARY, SYNTHETIC_PEAK,
      SYNTHETIC_LEAKED, SYNTHETIC_LOST},
     {1, {DIMENSION_FUNCTION}},
     TOP_ROWS},
    {"Never freed",
     {SYNTHETIC_LEAKED},
     {2, {DIMENSION_FUNCTION, DIMENSION_OBJECT}},
     TOP_ROWS,
     NULL,
     true},
    {"Unreachable",
     {SYNTHETIC_LOST},
     {2, {DIMENSION_FUNCTION, DIMENSION_OBJECT}},
     TOP_ROWS,
     NULL,
     true},
};

Lens sections_lens(const Lens *lens)
{
    Lens folded = *lens;
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        lens_widen(&folded.hide, lens_test(DIMENSION_OBJECT, runtimes[i], true));
    return folded;
}

GPtrArray *sections_list(const Catalog *catalog, const Lens *lens)
{
    GPtrArray *sheets = g_ptr_array_new_with_free_func((GDestroyNotify)sheet_free);
    probe_sheets_add(sheets, catalog, lens);
    Lens folded = sections_lens(lens);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        Question question = {{.keys = sections[i].keys, .lens = folded},
                             .without_totals = true,
                             .row_limit = sections[i].rows,
                             .is_brief = true};
        if (sections[i].where)
            lens_narrow(&question.query.lens, sections[i].where);
        for (size_t k = 0; k < G_N_ELEMENTS(sections[i].kinds) && sections[i].kinds[k]; k++) {
            const Metric *metric =
                metrics_find(catalog->metrics, synthetic_events[sections[i].kinds[k]].name);
            if (metric)
                question.measures.items[question.measures.count++].metric = metric;
        }
        if (question.measures.count == 0)
            continue;
        Sheet *sheet = flat_sheet(catalog, &question, sections[i].title);
        if (sections[i].is_optional && sheet_row_count(sheet) == 0)
            sheet_free(sheet);
        else
            g_ptr_array_add(sheets, sheet);
    }
    return sheets;
}
