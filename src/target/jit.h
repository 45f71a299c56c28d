/* Code that was generated at run time, and what its runtimes say of it.
 *
 * One address may hold many functions in turn, so a frame that is named gets an offset of its
 * function's own, beyond every address. Other frames keep the address as their offset. */
#pragma once

#include "perfdata/record.h"
#include "target/jit_files.h"
#include "target/jit_formats.h"

typedef struct Jit Jit;
typedef struct Tasks Tasks;

typedef struct {
    uint64_t first;
    uint64_t last;
} JitSpan;

TABLE_DEFINE(JitHits, jit_hits, uint64_t, JitSpan, hash_u64, TABLE_SAME)
TABLE_DEFINE(JitPlaces, jit_places, const JitFunction *, uint32_t, hash_pointer, TABLE_SAME)

/* One program's generated code: that of a process from a fork or exec to the next exec. */
typedef struct JitImage {
    Jit *jit;
    int32_t pid;
    uint64_t first_time; /* Of the record that showed it. With the pid, this identifies it. */
    uint64_t born;       /* 0 if before the recording. */
    uint64_t replaced;   /* When another program took its pid, or 0. */
    bool exited;
    struct JitImage *parent; /* Whose code it had at `born`. */
    Object *object;

    JitTable dumped;
    JitTable mapped;
    bool loaded;
    char *dump_path;
    JitDump *dump;
    int64_t polled_us;
    int64_t map_polled_us;
    off_t map_position; /* While watching: how far the map has been read. */
    JitHome home;
    int dump_folder;
    JitHits hits;     /* While recording: when each address was hit. */
    GPtrArray *named; /* Of JitFunction: those that offsets stand for. */
    JitPlaces places; /* In `named`. */
} JitImage;

Jit *jit_new(const Header *header, ObjectStore *store, const ObjectStoreOptions *options);
void jit_free(Jit *jit);

/* A recording holds the names after the samples. With its path, they are fetched when needed. */
void jit_set_recording(Jit *jit, const char *path);

/* Follows forks, execs, exits, jitdumps' markers and stored names. */
void jit_apply(Jit *jit, const Record *record);

/* The object for a map record that is of generated code, else NULL. */
Object *jit_claim(Jit *jit, const Record *record, const ObjectKey *key);

/* The process's current image, or NULL if it has generated no code. */
JitImage *jit_image(Jit *jit, int32_t pid);

/* Frees the images of processes other than these, unless their objects are marked or they have
 * heirs that stay. It marks the objects of the rest. */
void jit_sweep(Jit *jit, const Tasks *tasks);

/* Forgets processes other than these that generated no code, once there are many of them. */
void jit_prune(Jit *jit, const Tasks *tasks);

/* Finds or adds an image. */
JitImage *jit_image_at(Jit *jit, int32_t pid, uint64_t first_time);

/* Reads the files to their ends, once. */
void jit_image_load(JitImage *image);

/* Closes the files and forgets the functions, once a recording holds them. */
void jit_image_release(JitImage *image);

/* The offset in the image's object for `address` at `time`. While recording, it notes the hit. */
uint64_t jit_image_locate(JitImage *image, uint64_t address, uint64_t time);

/* The rule from an unwind record, or NULL. */
const UnwindRule *jit_image_rule(JitImage *image, const Cpu *cpu, uint64_t address, uint64_t time);
