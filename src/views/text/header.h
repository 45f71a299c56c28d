/* What a recording says of itself, as perf's block of `#` lines. */
#pragma once

#include "perfdata/header.h"
#include "views/output.h"

void header_print(Output *output, const Header *header);

/* As "{a,b}". */
void header_print_group(Output *output, const Header *header, const Event *leader);

/* What was recorded, else the recorder's command, else `path`. Untrusted. Free it with g_free. */
char *header_describe_target(const Header *header, const char *path);
