#include "object/debuginfod.h"

#include "base/library.h"

#include <elfutils/debuginfod.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 3
};

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(debuginfod_begin) X(debuginfod_end) X(debuginfod_find_debuginfo)                             \
    X(debuginfod_find_executable) X(debuginfod_get_url) X(debuginfod_get_user_data)                \
    X(debuginfod_set_progressfn) X(debuginfod_set_user_data)
// clang-format on

typedef struct {
    FUNCTIONS(LIBRARY_MEMBER)
} Library;

struct Debuginfod {
    DebuginfodOptions options;
    Library library;
    debuginfod_client *client;
    bool gave_up;
    int64_t wasted_us; /* On requests that brought nothing. */

    const char *stage;
    long received;
    int64_t last_news_us;
};

static bool load_library(Library *library, GError **error)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    return library_load("libdebuginfod.so.1", names, library, error);
}

Debuginfod *debuginfod_new(const DebuginfodOptions *options)
{
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return NULL;
    Debuginfod *servers = g_new(Debuginfod, 1);
    *servers = (Debuginfod){.options = *options};
    return servers;
}

void debuginfod_free(Debuginfod *servers)
{
    if (servers->client)
        servers->library.debuginfod_end(servers->client);
    g_free(servers);
}

static void give_up_if_late(Debuginfod *servers)
{
    int64_t silence_us = g_get_monotonic_time() - servers->last_news_us;
    if (servers->wasted_us + silence_us < (int64_t)PATIENCE_SECONDS * G_USEC_PER_SEC)
        return;
    servers->gave_up = true;
    diagnostics_add(servers->options.diagnostics,
                    "debuginfod sent nothing for %d seconds, so it was asked no more; check "
                    "DEBUGINFOD_URLS, or unset it",
                    PATIENCE_SECONDS);
}

/* Called at least once a second. Until a server sends the file, `done` counts only the calls. */
static int watch_request(debuginfod_client *client, long done, long total)
{
    /* Only the library can lead from its client back to our state. */
    Library library;
    if (!load_library(&library, NULL))
        return 1;
    Debuginfod *servers = library.debuginfod_get_user_data(client);
    bool is_arriving = library.debuginfod_get_url(client) != NULL;
    if (is_arriving && done != servers->received) {
        servers->received = done;
        servers->last_news_us = g_get_monotonic_time();
    }
    progress_update(servers->options.progress, servers->stage, (uint64_t)MAX(done, 0),
                    is_arriving ? (uint64_t)MAX(total, 0) : 0);
    give_up_if_late(servers);
    return servers->gave_up;
}

static bool start_client(Debuginfod *servers)
{
    g_autoptr(GError) error = NULL;
    if (load_library(&servers->library, &error))
        servers->client = servers->library.debuginfod_begin();
    if (!servers->client) {
        servers->gave_up = true;
        diagnostics_add(servers->options.diagnostics, "debuginfod is not used: %s",
                        error ? error->message : "its client would not start");
        return false;
    }
    servers->library.debuginfod_set_user_data(servers->client, servers);
    servers->library.debuginfod_set_progressfn(servers->client, watch_request);
    return true;
}

char *debuginfod_fetch(Debuginfod *servers, DebuginfodKind kind, const BuildId *id,
                       const char *name)
{
    if (!servers || !id->size || servers->gave_up ||
        !servers->options.is_hot(servers->options.data, name) ||
        (!servers->client && !start_client(servers)))
        return NULL;
    /* The name comes from a recording, and goes to a terminal. */
    g_autofree char *plain = g_strcanon(g_path_get_basename(name),
                                        G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-+[]", '?');
    bool is_binary = kind == DEBUGINFOD_BINARY;
    g_autofree char *stage =
        g_strdup_printf("Downloading %s%.40s", is_binary ? "" : "debug information for ", plain);
    servers->stage = stage;
    servers->received = 0;
    servers->last_news_us = g_get_monotonic_time();

    char *path = NULL;
    const Library *library = &servers->library;
    int descriptor =
        (is_binary ? library->debuginfod_find_executable : library->debuginfod_find_debuginfo)(
            servers->client, id->bytes, id->size, &path);
    progress_end(servers->options.progress);
    if (descriptor >= 0) {
        close(descriptor);
        return path;
    }
    give_up_if_late(servers);
    servers->wasted_us += g_get_monotonic_time() - servers->last_news_us;
    return NULL;
}
