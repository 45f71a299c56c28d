/* What the current task has mapped at an address, from the kernel's own tree of mappings.
 *
 * bpf_find_vma takes a lock, and works once in an interrupt. This reads the tree without one, so
 * another thread may be changing it: what is found counts only if it holds the address. */
#pragma once

#include "unwind/bpf/program/maps.h"

enum {
    TREE_HEIGHT_LIMIT = 8,
    NODE_SIZE = 256, /* Also its alignment: a pointer to it has its type in the bits below. */
    NODE_TYPE_SHIFT = 3,
    NODE_TYPE_MASK = 15,
};

/* One read of a whole structure costs less than two of its fields. */
#define COPY_OF(Type, address, room)                                                               \
    (bpf_probe_read_kernel((room)->words, bpf_core_type_size(Type), (address)), (Type *)(room))

/* The child of a node that leads to `address`. Each pivot is the last address of its slot. */
static __always_inline uint64_t find_child(const uint64_t *pivots, uint64_t count, uint64_t address)
{
    uint64_t index = 0;
    while (index < count && pivots[index] < address)
        index++;
    return pivots[count + index];
}

static __always_inline void *find_area(struct mm_struct *space, uint64_t address, Room *room)
{
    uint64_t entry = (uint64_t)BPF_CORE_READ(space, mm_mt.ma_root);
    for (int level = 0; level < TREE_HEIGHT_LIMIT; level++) {
        uint64_t type = entry >> NODE_TYPE_SHIFT & NODE_TYPE_MASK;
        if (bpf_probe_read_kernel(room->words, NODE_SIZE, (void *)(entry & -(uint64_t)NODE_SIZE)))
            return NULL;
        bool has_gaps = type == bpf_core_enum_value(enum maple_type, maple_arange_64);
        /* After the parent come the pivots, and then the slots. */
        uint64_t size = has_gaps ? bpf_core_field_size(((struct maple_arange_64 *)0)->pivot)
                                 : bpf_core_field_size(((struct maple_range_64 *)0)->pivot);
        entry = find_child(&room->words[1], size / sizeof(uint64_t), address);
        if (type == bpf_core_enum_value(enum maple_type, maple_leaf_64))
            return (void *)entry;
    }
    return NULL;
}

static __always_inline uint64_t change_time(const struct inode *inode)
{
    const struct inode___6_6 *middle = (void *)inode;
    const struct inode___6_1 *old = (void *)inode;
    if (bpf_core_field_exists(old->i_ctime))
        return mix(mix(0, old->i_ctime.tv_sec), old->i_ctime.tv_nsec);
    if (bpf_core_field_exists(middle->__i_ctime))
        return mix(mix(0, middle->__i_ctime.tv_sec), middle->__i_ctime.tv_nsec);
    return mix(mix(0, inode->i_ctime_sec), inode->i_ctime_nsec & ~I_CTIME_QUERIED);
}

static __always_inline uint64_t tag_inode(const void *address, Room *room)
{
    const struct inode *inode = COPY_OF(struct inode, address, room);
    uint64_t tag = mix(change_time(inode), (uint64_t)inode->i_sb);
    return mix(mix(mix(tag, inode->i_ino), inode->i_generation), inode->i_size);
}

__noinline int find_region(uint64_t address, Region *region, Room *room)
{
    struct mm_struct *space = bpf_get_current_task_btf()->mm;
    if (!region || !room || !space)
        return false;
    const struct vm_area_struct *area =
        COPY_OF(struct vm_area_struct, find_area(space, address, room), room);
    region->start = area->vm_start;
    region->size = area->vm_end - region->start;
    if (address - region->start >= region->size || area->vm_mm != space)
        return false;
    region->is_code = area->vm_flags & VM_EXEC;
    if (area->vm_file) {
        region->offset = area->vm_pgoff << settings.page_bits;
        struct file *file = area->vm_file;
        region->inode = BPF_CORE_READ(file, f_inode);
        region->tag = tag_inode(region->inode, room);
    } else {
        region->inode = NULL;
        region->offset = 0;
        region->tag = region->start == (uint64_t)space->context.vdso ? TAG_VDSO : TAG_NONE;
    }
    return true;
}

/* Notes the version of the task's mappings. Returns whether it is surely that of the last walk. */
static __always_inline bool update_version(Walk *walk)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct mm_struct *space = task->mm;
    if (!bpf_core_field_exists(space->mm_lock_seq.sequence))
        return false;
    MapVersion last = walk->version;
    MapVersion now = {(uint64_t)space, task->group_leader->start_time, task->self_exec_id,
                      space->mm_lock_seq.sequence, walk->walked.pid};
    walk->version = now;
    return now.change_count % 2 == 0 && now.change_count == last.change_count &&
           now.space == last.space && now.pid == last.pid && now.start_time == last.start_time &&
           now.exec_count == last.exec_count;
}

/* A file can be rewritten while it stays mapped, so the regions that are kept are tagged again. */
__noinline int refresh_regions(Walk *walk)
{
    if (!walk)
        return false;
    bool are_kept = update_version(walk);
    for (int i = 0; i < REGION_COUNT; i++) {
        Region *region = &walk->regions[i];
        if (!are_kept)
            region->size = 0;
        else if (region->size && region->inode)
            region->tag = tag_inode(region->inode, &walk->room);
    }
    return are_kept;
}
