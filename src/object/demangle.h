/* Names as the programmer wrote them. */
#pragma once

/* The C++, Rust or D name without its parameters, as perf shows it, or NULL if `name` is not
 * mangled. A suffix such as "@plt" is kept. Free the result with g_free. */
char *demangle(const char *name);

/* A C++ name with its parameters, or NULL. Free it with g_free. */
char *demangle_signature(const char *name);
