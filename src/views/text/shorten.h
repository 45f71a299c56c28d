/* Names that must fit a column. The results are printable; free them with g_free. */
#pragma once

#include <stddef.h>

/* At most `width` columns of `text`, with "..." for its middle. */
char *shorten_text(const char *text, size_t width);

/* The same for a function, which first gives up what tells least: template and function arguments
 * from the innermost out, and then its outer namespaces. */
char *shorten_function(const char *name, size_t width);
