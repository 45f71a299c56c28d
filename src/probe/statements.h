/* The places in a body where a line of the source runs. */
#pragma once

#include "probe/body.h"

/* A row of the line table, or a call that was inlined. */
typedef struct {
    Instance *instance; /* Whose line it is. */
    const char *path;
    uint32_t line;
} Statement;

/* Appends a Statement for every line of the body that can be probed, in no order and with repeats.
 * The second adds the declarations, whose lines stand for the entries. */
void statements_list(Body *body, GArray *statements);
void statements_list_declarations(Body *body, GArray *statements);

/* Drops those that are not in a matching file. */
void statements_keep_file(GArray *statements, const char *file);

/* Appends the sites that together are hit once each time the line runs in its instance. */
void statement_add_sites(const Statement *statement, GArray *sites);

/* The same for each time that the instance is entered. */
void instance_add_entries(Instance *instance, GArray *sites);

/* Of Body: all those of the units that draw on a matching file. It fails, and suggests the nearest
 * name, if there is no such file. */
GPtrArray *bodies_of_file(Binary *binary, const char *file, GError **error);
