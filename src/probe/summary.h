/* A probe event as people are told of it, whether it is planned or the kernel has it. */
#pragma once

#include "probe/binaries.h"
#include "probe/registry.h"

typedef struct {
    char *name;      /* GROUP:EVENT */
    char *place;     /* As in "parse:3@parser.c". */
    char *owner;     /* The program's path or the module; NULL for the kernel. */
    char *arguments; /* Their names, with spaces between. */
} ProbeSummary;

/* An array of ProbeSummary, which frees them. */
GArray *summaries_new(void);

ProbeSummary summary_of_definition(const Definition *definition, const Binary *binary);

/* Where the binary cannot be read, the place is left as the kernel spells it. */
ProbeSummary summary_of_registered(const Registered *probe, Binaries *binaries);
