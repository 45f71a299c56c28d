/* Names for the kernel and its modules from a kallsyms listing: the one that the user gave, one
 * kept with the recording or in a cache, or this machine's if it runs the recorded kernel. It is
 * read only when a frame needs it. */
#pragma once

#include "object/kallsyms.h"
#include "object/object.h"
#include "perfdata/header.h"

typedef struct KernelNames KernelNames;

KernelNames *kernel_names_new(const Header *header, const ObjectStoreOptions *options);
void kernel_names_free(KernelNames *names);

/* Each makes the listing the object's symbol provider. The place's strings must last. */
void kernel_names_serve_image(KernelNames *names, Object *image, const KernelPlace *place);
void kernel_names_serve_module(KernelNames *names, Object *module, uint64_t start);

/* A frame lies in the kernel. If its name is to come from the running kernel, which is slow to list
 * itself, another thread starts on that. */
void kernel_names_expect(KernelNames *names);

/* Takes over a later listing of the same boot. */
void kernel_names_renew(KernelNames *names, Kallsyms *listing);
