/* The process tree: a row for each program that ran, under the one that started it. */
#pragma once

#include "query/lineage.h"
#include "query/sheet.h"
#include "views/output.h"

typedef struct {
    double percent_limit; /* Subtrees below this share are left out. */
    size_t width;         /* Commands are shortened to fit it; 0 leaves them whole. */
    bool quiet;           /* No comment lines. */
} TasksLayout;

void tasks_print(Output *output, const Lineage *lineage, const TasksLayout *layout);

/* The same rows for programs. */
Sheet *tasks_sheet(const Lineage *lineage, double percent_limit);
