/* What was profiled, over time: its threads, their names, and what each process and the kernel had
 * mapped. Records are applied in time order, and look-ups answer as of the last one. */
#pragma once

#include "target/jit.h"
#include "target/kernel.h"

typedef struct Target Target;

typedef struct {
    const char *comm; /* Lasts as long as the target. Equal names are the same pointer. */
    AddressSpace *space;
} ThreadView;

/* The header must outlive it. */
Target *target_new(const Header *header, const ObjectStoreOptions *options);
void target_free(Target *target);

/* Records of a type that says nothing about the target are ignored. */
void target_apply(Target *target, const Record *record);

/* A thread that no record has introduced is made up, with the name ":TID". The space lasts until
 * the next record is applied. */
ThreadView target_thread(Target *target, int32_t pid, int32_t tid);

/* Its path, or NULL. It lasts as long as the target, and equal paths are the same pointer. */
const char *target_cgroup(const Target *target, uint64_t id);

/* Keeps a live target small: frees what belongs to tasks that have gone, but for objects that the
 * caller has marked. Names that were handed out end here. All records from before the last sweep
 * must have been applied. */
void target_sweep(Target *target);

bool target_knows_thread(const Target *target, int32_t tid);

Jit *target_jit(Target *target);
Kernel *target_kernel(Target *target);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)
