/* From an argument to the kernel's instructions for fetching it at one site. */
#pragma once

#include "perfdata/field_note.h"
#include "probe/sites.h"

typedef struct {
    char *name;        /* Of the event's field; unique among the site's. */
    char *instruction; /* As in "+8(%di):s32". */
    ValueForm form;
    uint32_t bits;       /* The value's width; for a bit-field, less than the field's. */
    GArray *enumerators; /* Of Enumerator; NULL unless it is an enum. */
} Fetch;

/* Where the arguments are read. */
typedef enum {
    VANTAGE_SITE,
    VANTAGE_EXIT,   /* At a function's last instruction, so $retval is in a register. */
    VANTAGE_CALLER, /* By a return probe of the kernel's. */
} Vantage;

/* Of Fetch. `arguments` is of ProbeArgument. Those that $params and $vars stand for and that cannot
 * be had are left out; any other failure is an error that says why. */
GPtrArray *fetches_plan(Binary *binary, const Site *site, Vantage vantage,
                        const GPtrArray *arguments, GError **error);
