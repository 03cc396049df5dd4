#include "ptx/scopes.h"

#include "base/hash.h"

static gt_meaning *slot_of(const gt_meanings *all, const gt_name_scope *scope, gt_span name)
{
    for (uint64_t at = gt_hash(name.data, name.size, (uintptr_t)scope);; at++) {
        gt_meaning *slot = &all->slots[at & (all->capacity - 1)];
        if (!slot->name.data || (slot->scope == scope && gt_span_equal(slot->name, name)))
            return slot;
    }
}

gt_meaning *gt_meaning_in(const gt_meanings *all, const gt_name_scope *scope, gt_span name)
{
    gt_meaning *slot = all->capacity ? slot_of(all, scope, name) : NULL;
    return slot && slot->name.data ? slot : NULL;
}

gt_meaning *gt_meaning_add(gt_ir *ir, gt_meanings *all, const gt_name_scope *scope, gt_span name)
{
    if (2 * all->count >= all->capacity) {
        gt_meanings old = *all;
        all->capacity = old.capacity ? 2 * old.capacity : 256;
        all->slots = GT_IR_NEW(ir, gt_meaning, all->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].name.data)
                *slot_of(all, old.slots[i].scope, old.slots[i].name) = old.slots[i];
    }
    gt_meaning *slot = slot_of(all, scope, name);
    all->count += !slot->name.data;
    slot->scope = scope;
    slot->name = name;
    return slot;
}
