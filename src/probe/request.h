/* A probe as the user writes it, in perf's syntax, parsed.
 *
 *     probe    = [[GROUP:]EVENT=] place argument...
 *     place    = FUNC[@FILE][+OFFSET | :LINE][%return | %latency]  |  FILE:LINE  |  0xADDRESS
 *              | %[sdt_]PROVIDER:MARKER  |  sdt_PROVIDER:MARKER
 *     argument = [NAME=] (VARIABLE step... | %REGISTER | $retval | $params | $vars | RAW) [:TYPE]
 *     step     = ->MEMBER  |  .MEMBER  |  [INDEX]
 *
 * A name runs on through brackets and quotes, and past a backslash. FILE is told from FUNC by its
 * ending; @FILE:LINE is always a file. RAW is the kernel's own fetch syntax, such as +8(%di),
 * @symbol or $stack0. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    PROBE_TEXT_LIMIT = 4096,
    /* These are the kernel's. */
    PROBE_ARGUMENT_LIMIT = 128,
    PROBE_EVENT_NAME_LIMIT = 63,
    PROBE_VALUE_NAME_LIMIT = 32,
};

typedef enum {
    PLACE_FUNCTION, /* Its entry, or `offset` bytes on. */
    PLACE_FUNCTION_LINE,
    PLACE_FILE_LINE,
    PLACE_ADDRESS,
    PLACE_MARKER,
} PlaceKind;

typedef enum {
    MOMENT_ARRIVAL,
    MOMENT_RETURN,
    MOMENT_LATENCY, /* Both. */
} Moment;

typedef struct {
    PlaceKind kind;
    Moment moment;
    char *function;  /* A name or a glob; for a marker, its name. */
    char *file;      /* NULL for any. */
    char *provider;  /* Of a marker. */
    uint32_t line;   /* In PLACE_FUNCTION_LINE it counts from the function's declaration. */
    uint64_t offset; /* Or the address. */
} ProbePlace;

typedef enum {
    STEP_MEMBER,
    STEP_ARROW,
    STEP_INDEX,
} AccessKind;

typedef struct {
    AccessKind kind;
    char *member;
    int64_t index;
} AccessStep;

typedef enum {
    ARGUMENT_VARIABLE,
    ARGUMENT_RAW, /* A register too. */
    ARGUMENT_RESULT,
    ARGUMENT_PARAMETERS,
    ARGUMENT_VARIABLES,
} ArgumentKind;

typedef struct {
    ArgumentKind kind;
    char *text;    /* As it was written, without NAME= and :TYPE. */
    char *name;    /* NULL unless given. */
    char *base;    /* The variable, or the raw fetch. */
    GArray *steps; /* Of AccessStep. */
    char *cast;    /* NULL unless given. */
} ProbeArgument;

ProbeArgument *probe_argument_new(void);
void probe_argument_free(ProbeArgument *argument);

typedef struct {
    char *text;
    char *group; /* Each is NULL unless given. */
    char *event;
    ProbePlace place;
    GPtrArray *arguments; /* Of ProbeArgument. */
} ProbeRequest;

/* On failure, the error's code is the offset of the mistake in `text`. */
ProbeRequest *probe_request_parse(const char *text, GError **error);
void probe_request_free(ProbeRequest *request);

/* Whether a name before ":LINE" is that of a source file, rather than a function. */
bool probe_is_file_name(const char *name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProbeRequest, probe_request_free)
