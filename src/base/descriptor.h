/* A file descriptor that closes with its scope: `g_auto(Descriptor) file = open(...)`. */
#pragma once

#include <glib.h>
#include <unistd.h>

typedef int Descriptor;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Descriptor, close, -1)
