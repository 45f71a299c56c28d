/* The options that shape perf's table. */
#pragma once

#include "cli/command.h"
#include "query/views.h"
#include "views/text/table.h"

typedef struct {
    bool asked_for_table; /* With --stdio. */
    bool asked_for_graph;
    bool asked_for_keys;
    bool asked_for_children; /* Or for none. */
    bool has_limit;
    bool inverted;
    TableLayout table; /* Its keys and order are unset until an option sets them. */
} TableSettings;

#define TABLE_DEFAULTS                                                                             \
    {                                                                                              \
        .table = {.children = true, .graph = {.threshold = 0.5} }                                  \
    }

extern const Option table_options[];             /* Fill a TableSettings. */
extern const Option question_options[];          /* Those of them that shape any view. */
extern const Option other_perf_report_options[]; /* Ignored or refused. */

/* Whether any of its options was given. */
bool table_is_asked_for(const TableSettings *settings);

/* Whether one was given that means nothing in the terminal interface. */
bool table_is_only_printed(const TableSettings *settings);

/* The configuration shapes the table, but only the command line asks for it. */
void table_forget_requests(TableSettings *settings);

/* It lacks only its measures. */
Question table_question(const TableSettings *settings, const Lens *lens, ViewId view);

TableLayout table_complete_layout(const TableSettings *settings);

/* DWARF is slow to read, so it is read only for what will be shown. */
Naming table_naming(const TableLayout *layout);
