/* What the current task has mapped at an address, from the kernel's own tree of mappings.
 *
 * bpf_find_vma takes a lock, and works once in an interrupt. This reads the tree without one, so
 * another thread may be changing it: what is found counts only if it holds the address. */
#pragma once

#include "unwind/bpf/program/maps.h"

enum {
    TREE_HEIGHT_LIMIT = 8,
    NODE_ALIGNMENT = 256, /* A pointer to a node has the node's type in the bits below. */
    NODE_TYPE_SHIFT = 3,
    NODE_TYPE_MASK = 15,
};

typedef struct {
    uint64_t address;
    uint64_t entry; /* A node, and at last a mapping. */
} Descent;

/* Goes down one level. Returns whether there are more. */
__noinline int descend(Descent *descent)
{
    if (!descent)
        return false;
    uint64_t type = descent->entry >> NODE_TYPE_SHIFT & NODE_TYPE_MASK;
    void *node = (void *)(descent->entry & -(uint64_t)NODE_ALIGNMENT);
    struct maple_range_64 *plain = node;
    struct maple_arange_64 *with_gaps = node;
    uint64_t pivots[sizeof plain->pivot / sizeof *plain->pivot];
    uint32_t count = sizeof pivots / sizeof *pivots;
    void **slots = __builtin_preserve_access_index(&plain->slot[0]);
    if (type == bpf_core_enum_value(enum maple_type, maple_arange_64)) {
        count = sizeof with_gaps->pivot / sizeof *with_gaps->pivot;
        slots = __builtin_preserve_access_index(&with_gaps->slot[0]);
    }
    /* Both kinds have their pivots in the same place. Each is the last address of its slot. */
    bpf_core_read(pivots, sizeof pivots, &plain->pivot);
    uint32_t index = 0;
    while (index < count && pivots[index] < descent->address)
        index++;
    bpf_probe_read_kernel(&descent->entry, sizeof descent->entry, slots + index);
    return descent->entry && type != bpf_core_enum_value(enum maple_type, maple_leaf_64);
}

static __always_inline uint64_t change_time(struct inode *inode)
{
    struct inode___6_6 *middle = (void *)inode;
    struct inode___6_1 *old = (void *)inode;
    if (bpf_core_field_exists(old->i_ctime))
        return mix(BPF_CORE_READ(old, i_ctime.tv_sec), BPF_CORE_READ(old, i_ctime.tv_nsec) << 32);
    if (bpf_core_field_exists(middle->__i_ctime))
        return mix(BPF_CORE_READ(middle, __i_ctime.tv_sec), BPF_CORE_READ(middle, __i_ctime.tv_nsec)
                                                                << 32);
    uint64_t nanoseconds = BPF_CORE_READ(inode, i_ctime_nsec) & ~I_CTIME_QUERIED;
    return mix(BPF_CORE_READ(inode, i_ctime_sec), nanoseconds << 32);
}

static __always_inline uint64_t tag_file(struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    uint64_t tag = change_time(inode);
    tag = mix(tag, BPF_CORE_READ(inode, i_sb, s_dev));
    tag = mix(tag, BPF_CORE_READ(inode, i_ino));
    tag = mix(tag, BPF_CORE_READ(inode, i_generation));
    return mix(tag, BPF_CORE_READ(inode, i_size));
}

__noinline int find_region(uint64_t address, Region *region)
{
    struct mm_struct *space = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
    if (!region || !space)
        return false;
    Descent descent = {address, (uint64_t)BPF_CORE_READ(space, mm_mt.ma_root)};
    for (int level = 0; level < TREE_HEIGHT_LIMIT && descend(&descent); level++)
        continue;
    struct vm_area_struct *area = (void *)descent.entry;
    region->start = BPF_CORE_READ(area, vm_start);
    region->size = BPF_CORE_READ(area, vm_end) - region->start;
    if (address - region->start >= region->size || BPF_CORE_READ(area, vm_mm) != space)
        return false;
    region->is_code = BPF_CORE_READ(area, vm_flags) & VM_EXEC;
    struct file *file = BPF_CORE_READ(area, vm_file);
    if (file) {
        region->offset = BPF_CORE_READ(area, vm_pgoff) << settings.page_bits;
        region->tag = tag_file(file);
    } else {
        bool is_vdso = region->start == (uint64_t)BPF_CORE_READ(space, context.vdso);
        region->offset = 0;
        region->tag = is_vdso ? TAG_VDSO : TAG_NONE;
    }
    return true;
}
