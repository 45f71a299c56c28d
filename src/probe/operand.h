/* An SDT marker describes each value as SIZE@OPERAND, in the assembler's syntax. */
#pragma once

#include "probe/binary.h"

/* The kernel's fetch for such a value at `site`, without a type; `type` gets the one that the
 * marker gives it. Free both with g_free. */
char *operand_translate(Binary *binary, uint64_t site, const char *text, char **type,
                        GError **error);
