#include "query/function.h"

CodeKind code_kind(const Function *function)
{
    if (function->kind == FRAME_TRUNCATED)
        return CODE_UNKNOWN;
    if (function->kind != FRAME_USER && function->kind != FRAME_GUEST_USER)
        return CODE_KERNEL;
    if (!function->object)
        return CODE_UNKNOWN;
    return object_key(function->object)->kind == OBJECT_ANONYMOUS ? CODE_GENERATED : CODE_USER;
}

char *function_label(const Function *function)
{
    return function_is_unnamed(function) && function->object
               ? g_strdup_printf("%s (%s)", function->name, function_object_name(function))
               : g_strdup(function->name);
}
