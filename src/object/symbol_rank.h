/* Which of several names for one address is shown. */
#pragma once

#include <stdbool.h>
#include <string.h>

typedef enum {
    BINDING_WEAK,
    BINDING_LOCAL,
    BINDING_GLOBAL,
} SymbolBinding;

/* Not weak, then global, then fewer leading underscores, then longer. A version does not count. */
static inline bool symbol_outranks(const char *name, SymbolBinding binding, const char *other,
                                   SymbolBinding other_binding)
{
    if (binding != other_binding)
        return binding > other_binding;
    if (strspn(name, "_") != strspn(other, "_"))
        return strspn(name, "_") < strspn(other, "_");
    if (strcspn(name, "@") != strcspn(other, "@"))
        return strcspn(name, "@") > strcspn(other, "@");
    return strcmp(name, other) < 0;
}
