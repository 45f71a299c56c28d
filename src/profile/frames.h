/* Interned frames and the functions that they lie in.
 *
 * A frame is a place in an object. It is named late, and once: it then has one site for each
 * inlined call at that place, and one for the real function. */
#pragma once

#include "unwind/stack.h"

/* Both are dense, from 0. */
typedef uint32_t FrameId;
typedef uint32_t FunctionId;

typedef struct {
    Object *object; /* NULL when nothing known was mapped, and for FRAME_TRUNCATED. */
    uint64_t offset;
    FrameKind kind;
} Frame;

/* The only frame of a sample whose stack was not taken. */
#define FRAME_NO_STACK ((Frame){.offset = 1, .kind = FRAME_TRUNCATED})

typedef struct {
    /* Demangled, and untrusted. "[unknown]" for all of an object's places that no symbol covers,
     * and "[truncated]" and "[no stack]" for those frames. */
    const char *name;
    Object *object;
    const Symbol *symbol; /* NULL when inlined or unknown. */
    FrameKind kind;
    bool inlined; /* All inlined copies of one name in one object are one function. */
} Function;

typedef struct {
    FunctionId function;
    uint32_t line;    /* 0 when unknown. */
    const char *file; /* NULL when unknown. */
} Site;

typedef struct {
    const Site *sites; /* Innermost first; the last is the real function. */
    uint32_t count;    /* At least 1. */
} Sites;

typedef struct {
    bool inlines; /* Read DWARF for inlined calls. */
    bool lines;   /* Read DWARF for files and lines. */
} Naming;

typedef struct FrameTable FrameTable;

FrameTable *frame_table_new(Naming naming);
void frame_table_free(FrameTable *table);

Naming frame_table_naming(const FrameTable *table);

/* Frames are named afresh from now on. Sites and functions that were handed out stay valid. */
void frame_table_set_naming(FrameTable *table, Naming naming);

FrameId frame_table_intern(FrameTable *table, const Frame *frame);
/* Fills `ids` with the frames and with what `end` calls for: FRAME_TRUNCATED after them, or
 * FRAME_NO_STACK as the leaf. Returns their number, which is at most `depth` + 1. */
uint32_t frame_table_intern_stack(FrameTable *table, const StackFrame *frames, uint32_t depth,
                                  UnwindEnd end, FrameId *ids);
uint32_t frame_table_count(const FrameTable *table);
Frame frame_table_frame(const FrameTable *table, FrameId id);

/* Names the frame if that has not been done. The sites last as long as the table. */
Sites frame_table_sites(FrameTable *table, FrameId id);

/* It lasts as long as the table. */
const Function *frame_table_function(const FrameTable *table, FunctionId id);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FrameTable, frame_table_free)
