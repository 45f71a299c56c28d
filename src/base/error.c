#include "base/error.h"

void error_format(GError **error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    GQuark domain = g_quark_from_static_string("sonde");
    g_propagate_error(error, g_error_new_valist(domain, code, format, arguments));
    va_end(arguments);
}

#define USAGE_ERROR g_quark_from_static_string("sonde-usage-error")

bool error_blame_usage(GError **error)
{
    if (error && *error)
        (*error)->domain = USAGE_ERROR;
    return false;
}

bool error_is_usage(const GError *error)
{
    return error->domain == USAGE_ERROR;
}
