/* speedscope's own file: shared frames, and a sampled profile for each track. */
#include "views/export/formats.h"
#include "views/export/notation.h"

static void print_frames(const Journal *journal, Output *output)
{
    for (uint32_t i = 0; i < journal->functions->len; i++) {
        const JournalFunction *function = journal_function(journal, i);
        output_comma(output, i);
        output_text(output, "\n{\"name\":");
        output_json_string(output, function->label);
        /* speedscope colours frames by their file. */
        if (function->object != NO_OBJECT)
            output_json_member(output, "file", object_key(function->function->object)->path);
        output_text(output, "}");
    }
}

/* Samples in a row with one stack are one item. Gives the first that has another. */
static uint32_t take_run(const Journal *journal, const Track *track, uint32_t row, Entry *run)
{
    *run = journal_entry(journal, track, row);
    for (row++; row < track->rows->len; row++) {
        Entry next = journal_entry(journal, track, row);
        if (next.node != run->node)
            break;
        run->weight += next.weight;
    }
    return row;
}

static void print_stack(const Journal *journal, NodeId id, GArray *functions, Output *output)
{
    g_array_set_size(functions, journal_node(journal, id)->depth + 1);
    for (; id != NO_NODE; id = journal_node(journal, id)->parent) {
        const StackNode *node = journal_node(journal, id);
        g_array_index(functions, uint32_t, node->depth) = node->function;
    }
    output_text(output, "[");
    for (uint32_t i = 0; i < functions->len; i++) {
        output_comma(output, i);
        output_decimal(output, g_array_index(functions, uint32_t, i), 0);
    }
    output_text(output, "]");
}

static void print_track(const Journal *journal, const Track *track, Output *output)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "none",
        [UNIT_NANOSECONDS] = "nanoseconds",
        [UNIT_BYTES] = "bytes",
    };
    g_autofree char *name = track_name(journal, track);
    g_autofree char *title = g_strdup_printf("%s (%d)", name, track->task->tid);
    output_text(output, "\n{\"type\":\"sampled\"");
    output_json_member(output, "name", title);
    output_json_member(output, "unit", units[journal_metric(journal, track->metric)->unit]);
    output_text(output, ",\"startValue\":0,\"endValue\":");
    output_decimal(output, track->cost.period, 0);

    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Entry run;
    output_text(output, ",\"samples\":[");
    for (uint32_t row = 0; row < track->rows->len;) {
        output_comma(output, row);
        row = take_run(journal, track, row, &run);
        print_stack(journal, run.node, functions, output);
    }
    output_text(output, "],\"weights\":[");
    for (uint32_t row = 0; row < track->rows->len;) {
        output_comma(output, row);
        row = take_run(journal, track, row, &run);
        output_decimal(output, run.weight, 0);
    }
    output_text(output, "]}");
}

void speedscope_print(const Journal *journal, Output *output)
{
    output_text(output, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                        "\"exporter\":\"sonde@" SONDE_VERSION "\"");
    output_json_member(output, "name", profile_title(journal->catalog->profile));
    output_text(output, ",\"shared\":{\"frames\":[");
    print_frames(journal, output);
    output_text(output, "]},\"profiles\":[");
    uint32_t dearest = 0;
    for (uint32_t i = 0; i < journal->tracks->len; i++) {
        const Track *track = journal_track(journal, i);
        output_comma(output, i);
        print_track(journal, track, output);
        if (track->metric == 0 && track->cost.period > journal_track(journal, dearest)->cost.period)
            dearest = i;
    }
    output_format(output, "],\"activeProfileIndex\":%u}\n", dearest);
}
