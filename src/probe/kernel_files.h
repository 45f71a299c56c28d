/* Finds the files of the running kernel and of its modules, loaded or not. */
#pragma once

#include "object/elf_file.h"
#include "object/search.h"

/* Each gives a file that the caller frees, or NULL. */
ElfFile *kernel_files_find_vmlinux(const Search *search);
ElfFile *kernel_files_find_module(const char *name, const Search *search, char **path);

/* The separate debug file of the module at `path`. */
ElfFile *kernel_files_find_module_debug(const ElfFile *module, const char *path,
                                        const Search *search);

/* As the kernel has it: from the file's own notes, else from `path`. Free it with g_free. */
char *kernel_files_module_name(const ElfFile *module, const char *path);
