/* A recording's events, as `perf evlist` prints them. */
#pragma once

#include "perfdata/header.h"
#include "views/output.h"

typedef struct {
    bool verbose;   /* Every field of the attribute. */
    bool frequency; /* The frequency or period. */
    bool groups;    /* One line a group. */
} EvlistOptions;

void evlist_print(const Header *header, const EvlistOptions *options, Output *output);
