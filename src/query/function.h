/* What every view says of a function in the same way. All its names are untrusted. */
#pragma once

#include "profile/frames.h"

#define INLINED_MARK " (inlined)" /* After its name. */

typedef enum {
    CODE_UNKNOWN,
    CODE_USER,
    CODE_KERNEL,
    CODE_GENERATED,
    CODE_KIND_COUNT,
} CodeKind;

CodeKind code_kind(const Function *function);

static inline bool function_is_unnamed(const Function *function)
{
    return function->symbol ? function->symbol->unnamed : !function->inlined;
}

static inline const char *function_object_name(const Function *function)
{
    return function->object ? object_short_name(function->object) : "[unknown]";
}

/* Its name, and its object if the name alone says nothing. Free it with g_free. */
char *function_label(const Function *function);
