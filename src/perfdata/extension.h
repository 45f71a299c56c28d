/* sonde's own records. They travel in the data stream, so that they survive a kill and a pipe, as
 * the retired type 65, which other readers pass over. docs/file-format.md gives their layouts. */
#pragma once

#include "perfdata/record.h"

enum {
    EXTENSION_VERSION = 1,
};

typedef enum {
    EXTENSION_NONE = 0, /* Not one of ours. */
    EXTENSION_RUN_START = 1,
    EXTENSION_RUN_END = 2,
    EXTENSION_FEATURE = 3,
    EXTENSION_OBJECT = 4,
    EXTENSION_SYMBOL = 5,
    EXTENSION_LABEL = 6,
    EXTENSION_PROGRAM = 7,
    EXTENSION_JIT_FUNCTION = 8,
    EXTENSION_DETAILS = 9,
    EXTENSION_NOTICE = 10,
    EXTENSION_FIELD = 11,
    EXTENSION_COUNTER = 16,
    EXTENSION_READINGS = 17,
    EXTENSION_MARK = 18,
} ExtensionKind;

/* An object that samples were taken in. It comes before its symbols and those samples. */
typedef struct {
    uint32_t index; /* Counts from 0, in the order of these records. */
    uint32_t kind;  /* An ObjectKind. */
    uint64_t fingerprint;
    BuildId build_id;
    FileId file;
    const char *path;
} StoredObject;

typedef struct {
    uint32_t object_index;
    bool unnamed;
    uint64_t offset;
    uint64_t size;
    const char *name;
} StoredSymbol;

/* What the kernel's records leave out about a program. It has no fixed place in the stream. */
typedef struct {
    int32_t pid;
    int32_t parent; /* Only of a process that was already running; else 0. */
    uint64_t time;  /* Of the COMM record of its exec; 0 if it was already running. */
    bool cut;
    uint32_t size;     /* 0 if the command line is unknown. */
    const char *words; /* Each ends in a zero, except perhaps the last. */
} StoredProgram;

typedef struct {
    ExtensionKind kind;
    uint16_t version;
    Cursor payload;
} Extension;

/* `body` is what follows the header of a record of type 65. */
Extension extension_open(Cursor body);

/* Takes a run, label, details, field or feature record into the header, and ignores the others.
 * False if it is damaged. */
bool extension_decode_header(Header *header, Extension extension);
bool extension_decode_object(Cursor payload, StoredObject *object);
bool extension_decode_symbol(Cursor payload, StoredSymbol *symbol);
bool extension_decode_program(Cursor payload, StoredProgram *program);

/* The fields of a record go between these two. */
size_t extension_begin(GByteArray *out, ExtensionKind kind);
void extension_end(GByteArray *out, size_t start);

void extension_encode_run_start(GByteArray *out, const RunNotes *run);
void extension_encode_run_end(GByteArray *out, const RunNotes *run);
void extension_encode_label(GByteArray *out, const char *label);
/* A warning for whoever reads the recording, with its cause and cure. */
void extension_encode_notice(GByteArray *out, const char *format, ...) G_GNUC_PRINTF(2, 3);
void extension_encode_feature(GByteArray *out, uint32_t feature, const GByteArray *section);
void extension_encode_object(GByteArray *out, const StoredObject *object);
void extension_encode_symbol(GByteArray *out, const StoredSymbol *symbol);
void extension_encode_program(GByteArray *out, const StoredProgram *program);
