#include "views/export/firefox_samples.h"

#define NOTHING UINT32_MAX

enum {
    RESOURCE_LIBRARY = 1,
    NS_PER_US = 1000,
};

/* The part of one of the journal's tables that a thread uses. */
typedef struct {
    uint32_t *numbers; /* By the journal's index: the thread's own, plus one. */
    GArray *members;   /* Of uint32_t: the journal's indices. */
} Subset;

struct SamplePrinter {
    const Journal *journal;
    uint64_t origin;
    FirefoxStrings *strings;
    Output *output;
    Subset nodes;
    Subset functions;
    Subset objects;
};

static Subset subset_make(uint32_t size)
{
    return (Subset){g_new0(uint32_t, size + 1), g_array_new(FALSE, FALSE, sizeof(uint32_t))};
}

/* False if it was there already, or is nothing. */
static bool subset_add(Subset *subset, uint32_t index)
{
    if (index == NOTHING || subset->numbers[index])
        return false;
    g_array_append_val(subset->members, index);
    subset->numbers[index] = subset->members->len;
    return true;
}

static uint32_t subset_member(const Subset *subset, uint32_t number)
{
    return g_array_index(subset->members, uint32_t, number);
}

static void subset_empty(Subset *subset)
{
    for (uint32_t i = 0; i < subset->members->len; i++)
        subset->numbers[subset_member(subset, i)] = 0;
    g_array_set_size(subset->members, 0);
}

static void subset_clear(Subset *subset)
{
    g_free(subset->numbers);
    g_array_unref(subset->members);
}

static inline void print_member(Output *output, const Subset *subset, uint32_t index,
                                const char *nothing)
{
    if (index == NOTHING)
        output_text(output, nothing);
    else
        output_decimal(output, subset->numbers[index] - 1, 0);
}

static int compare_indices(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void gather_tables(SamplePrinter *printer, const Track *track)
{
    const Journal *journal = printer->journal;
    Subset *nodes = &printer->nodes;
    subset_empty(nodes);
    subset_empty(&printer->functions);
    subset_empty(&printer->objects);
    for (uint32_t row = 0; track && row < track->rows->len; row++) {
        for (NodeId id = journal_entry(journal, track, row).node; subset_add(nodes, id);) {
            const StackNode *node = journal_node(journal, id);
            if (subset_add(&printer->functions, node->function))
                subset_add(&printer->objects, journal_function(journal, node->function)->object);
            id = node->parent;
        }
    }
    /* A stack must come after its prefix, as it does in the journal. */
    g_array_sort(nodes->members, compare_indices);
    for (uint32_t i = 0; i < nodes->members->len; i++)
        nodes->numbers[subset_member(nodes, i)] = i + 1;
}

static void print_delta(Output *output, uint64_t time, uint64_t *last)
{
    output_decimal(output, time - MIN(*last, time), NS_DIGITS_OF_MS);
    *last = MAX(*last, time);
}

static bool is_cpu_time(const Journal *journal, const Track *track, EventId event)
{
    return journal_metric(journal, track->metric)->unit == UNIT_NANOSECONDS &&
           profile_event(journal->catalog->profile, event)->cpu_ns > 0;
}

static void print_cpu_time(const Journal *journal, const Track *track, uint32_t row, Output *output)
{
    Entry entry = journal_entry(journal, track, row);
    output_decimal(output, is_cpu_time(journal, track, entry.event) ? entry.weight / NS_PER_US : 0,
                   0);
}

/* From this column the viewer draws how busy the thread was. */
static void print_cpu_times(const Journal *journal, const Track *track, Output *output)
{
    const GArray *terms = journal_metric(journal, track->metric)->terms;
    bool has_any = false;
    for (guint i = 0; i < terms->len; i++)
        has_any |= is_cpu_time(journal, track, g_array_index(terms, MetricTerm, i).event);
    if (has_any)
        COLUMN(output, "threadCPUDelta", track->rows->len,
               print_cpu_time(journal, track, i, output));
}

static void print_samples(SamplePrinter *printer, const Track *track)
{
    static const char *const weight_types[] = {
        [UNIT_COUNT] = "samples",
        [UNIT_NANOSECONDS] = "tracing-ms",
        [UNIT_BYTES] = "bytes",
    };
    const Journal *journal = printer->journal;
    Output *output = printer->output;
    uint32_t count = track ? track->rows->len : 0;
    Unit unit = track ? journal_metric(journal, track->metric)->unit : UNIT_COUNT;
    unsigned digits = unit == UNIT_NANOSECONDS ? NS_DIGITS_OF_MS : 0;
    uint64_t last = printer->origin;
    firefox_begin_table(output, "samples", count);
    output_json_member(output, "weightType", weight_types[unit]);
    COLUMN(output, "stack", count,
           print_member(output, &printer->nodes, journal_entry(journal, track, i).node, "null"));
    COLUMN(output, "timeDeltas", count,
           print_delta(output, journal_entry(journal, track, i).time, &last));
    COLUMN(output, "weight", count,
           output_decimal(output, journal_entry(journal, track, i).weight, digits));
    if (track)
        print_cpu_times(journal, track, output);
    output_text(output, "}");
}

static const StackNode *own_node(const SamplePrinter *printer, uint32_t number)
{
    return journal_node(printer->journal, subset_member(&printer->nodes, number));
}

static const JournalFunction *own_function(const SamplePrinter *printer, uint32_t number)
{
    return journal_function(printer->journal, subset_member(&printer->functions, number));
}

/* A frame is a function, and has its number. */
static void print_stacks(SamplePrinter *printer)
{
    Output *output = printer->output;
    uint32_t count = printer->nodes.members->len;
    firefox_begin_table(output, "stackTable", count);
    COLUMN(output, "prefix", count,
           print_member(output, &printer->nodes, own_node(printer, i)->parent, "null"));
    COLUMN(output, "frame", count,
           print_member(output, &printer->functions, own_node(printer, i)->function, "null"));
    output_text(output, "}");

    count = printer->functions.members->len;
    firefox_begin_table(output, "frameTable", count);
    COLUMN(output, "func", count, output_decimal(output, i, 0));
    COLUMN(output, "category", count,
           output_decimal(output, code_kind(own_function(printer, i)->function), 0));
    COLUMN(output, "subcategory", count,
           output_decimal(output, own_function(printer, i)->function->inlined, 0));
    firefox_constant_column(output, "address", count, "-1");
    firefox_constant_column(output, "inlineDepth", count, "0");
    firefox_constant_column(output, "nativeSymbol", count, "null");
    firefox_constant_column(output, "innerWindowID", count, "null");
    firefox_constant_column(output, "line", count, "null");
    firefox_constant_column(output, "column", count, "null");
    output_text(output, "}");
}

static void print_functions(SamplePrinter *printer)
{
    Output *output = printer->output;
    const Subset *objects = &printer->objects;
    uint32_t count = printer->functions.members->len;
    firefox_begin_table(output, "funcTable", count);
    COLUMN(output, "name", count,
           firefox_print_string(output, printer->strings, own_function(printer, i)->label));
    COLUMN(output, "resource", count,
           print_member(output, objects, own_function(printer, i)->object, "-1"));
    firefox_constant_column(output, "isJS", count, "false");
    firefox_constant_column(output, "relevantForJS", count, "false");
    firefox_constant_column(output, "fileName", count, "null");
    firefox_constant_column(output, "lineNumber", count, "null");
    firefox_constant_column(output, "columnNumber", count, "null");
    output_text(output, "}");

    count = objects->members->len;
    void **all = printer->journal->objects->pdata;
    firefox_begin_table(output, "resourceTable", count);
    COLUMN(output, "lib", count, output_decimal(output, subset_member(objects, i), 0));
    COLUMN(output, "name", count,
           firefox_print_string(output, printer->strings,
                                object_short_name(all[subset_member(objects, i)])));
    COLUMN(output, "type", count, output_decimal(output, RESOURCE_LIBRARY, 0));
    firefox_constant_column(output, "host", count, "null");
    output_text(output, "},\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
                        "\"name\":[],\"functionSize\":[]}");
}

SamplePrinter *sample_printer_new(const Journal *journal, uint64_t origin, FirefoxStrings *strings,
                                  Output *output)
{
    SamplePrinter *printer = g_new(SamplePrinter, 1);
    *printer = (SamplePrinter){
        .journal = journal,
        .origin = origin,
        .strings = strings,
        .output = output,
        .nodes = subset_make(journal->nodes->len),
        .functions = subset_make(journal->functions->len),
        .objects = subset_make(journal->objects->len),
    };
    return printer;
}

void sample_printer_free(SamplePrinter *printer)
{
    subset_clear(&printer->nodes);
    subset_clear(&printer->functions);
    subset_clear(&printer->objects);
    g_free(printer);
}

void sample_printer_print(SamplePrinter *printer, const Track *track)
{
    gather_tables(printer, track);
    print_samples(printer, track);
    print_stacks(printer);
    print_functions(printer);
}
