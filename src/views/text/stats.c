#include "views/text/stats.h"

#include <inttypes.h>

/* Without a `total`, no share is given. */
static void print_count(Output *output, const char *name, uint64_t count, uint64_t total)
{
    output_format(output, "%20s events: %10" PRIu64, name, count);
    if (total)
        output_format(output, "  (%4.1f%%)", 100.0 * (double)count / (double)total);
    output_text(output, "\n");
}

static void print_records(Output *output, const Tally *tally)
{
    uint64_t total = tally->unknown_records;
    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++)
        total += tally->records[type];
    output_text(output, "\nAggregated stats:\n");
    print_count(output, "TOTAL", total, 0);
    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++) {
        if (tally->records[type])
            print_count(output, record_type_name(type), tally->records[type], total);
    }
    if (tally->unknown_records)
        print_count(output, "UNKNOWN", tally->unknown_records, total);
}

void stats_print(Output *output, const Recording *recording)
{
    const Header *header = recording_header(recording);
    print_records(output, recording_tally(recording));
    for (uint32_t i = 0; i < header->events->len; i++) {
        EventTally event = tally_event(recording_tally(recording), i);
        if (!event.samples && !event.lost)
            continue;
        output_name(output, header_event(header, i)->name, 0);
        output_text(output, " stats:\n");
        if (event.samples)
            print_count(output, "SAMPLE", event.samples, 0);
        if (event.lost)
            print_count(output, "LOST_SAMPLES", event.lost, 0);
    }
}

Sheet *stats_sheet(const Recording *recording)
{
    const Tally *tally = recording_tally(recording);
    Sheet *sheet = sheet_new("stats");
    sheet_add_column(sheet, (SheetColumn){"type"});
    sheet_add_column(sheet, (SheetColumn){"records", .kind = CELLS_AMOUNT});
    for (uint32_t type = 0; type <= RECORD_TYPE_LIMIT; type++) {
        bool is_known = type < RECORD_TYPE_LIMIT;
        uint64_t count = is_known ? tally->records[type] : tally->unknown_records;
        if (!count)
            continue;
        sheet_begin_row(sheet, 0);
        sheet_add_text(sheet, is_known ? record_type_name(type) : "UNKNOWN");
        sheet_add_amount(sheet, count);
    }
    return sheet;
}
