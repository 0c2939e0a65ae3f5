#include "hosts/python/src/catalog.h"

#include "hosts/python/src/call_sites.h"
#include "hosts/python/src/naming.h"
#include "hosts/python/src/natives.h"

static void add_callee(named_stack *named, const frame_view *frame, bp_vm *vm)
{
    bp_function *caller = catalog_lend(frame->code);
    const PyObject *callee = caller ? call_sites_callee(frame, caller) : NULL;
    bp_function *function = callee ? natives_function(vm, callee) : NULL;
    if (function)
        named->items[named->count++] = (named_frame){function, 0};
}

bool naming_name(named_stack *named, const copied_stack *copy, bp_vm *vm)
{
    named->count = 0;
    if (!bp_array_reserve(named, (size_t)copy->depth + 1))
        return false;
    catalog_lock();
    if (vm && copy->depth > 0)
        add_callee(named, &copy->frames[0], vm);
    for (uint32_t i = 0; i < copy->depth; i++) {
        bp_function *function = catalog_lend(copy->frames[i].code);
        uint32_t unit = function ? frame_unit(&copy->frames[i]) : NO_UNIT;
        if (function)
            named->items[named->count++] =
                (named_frame){function, unit == NO_UNIT ? 0 : unit * UNIT_SIZE};
    }
    catalog_unlock();
    return true;
}

bool naming_is_same(const named_stack *left, const named_stack *right)
{
    if (left->count != right->count)
        return false;
    for (size_t i = 0; i < left->count; i++)
        if (left->items[i].function != right->items[i].function ||
            left->items[i].offset != right->items[i].offset)
            return false;
    return true;
}

void naming_push(const named_stack *named, bp_stack *stack)
{
    for (size_t i = 0; i < named->count; i++)
        if (!bp_stack_push(stack, named->items[i].function, named->items[i].offset))
            return;
}

bool naming_release(bool is_end)
{
    call_sites_forget();
    bool any = catalog_end_loans(!is_end);
    catalog_forget_sources();
    if (is_end)
        natives_forget();
    return any;
}
