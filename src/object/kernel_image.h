/* Finds the vmlinux of a recorded kernel, or the file of one of its modules. */
#pragma once

#include "object/elf_file.h"
#include "object/object.h"

/* The file, or NULL. An offset in the object less `bias` is an address in the file. */
ElfFile *kernel_image_locate(const ObjectKey *key, const KernelPlace *place,
                             const ObjectStoreOptions *options, uint64_t *bias);
