#include "hosts/python/src/await_chain.h"

#include "hosts/python/src/peek.h"

enum {
    MOST_ATTEMPTS = 3,
    PIECES_AT_ONCE = 256,
    LONGEST_PIECE = 64,
    /* Enough of a str or an int to hold the part in which names differ. */
    NAME_START = sizeof(PyObject),
    NAME_BYTES = LONGEST_PIECE
};

static void note(chain_evidence *evidence, const void *place, const void *content, size_t size)
{
    struct iovec *added = bp_array_push(&evidence->places);
    if (added)
        *added = (struct iovec){(void *)place, size};
    bp_buffer_put(&evidence->content, content, size);
    evidence->content.failed |= !added;
}

static bool read_and_note(chain_evidence *evidence, const void *place, void *content, size_t size)
{
    if (!peek(content, place, size))
        return false;
    note(evidence, place, content, size);
    return true;
}

/* The next task often gets the very addresses of the last, so the name's content is noted too. */
static bool read_name(bp_buffer *name, chain_evidence *evidence, const task_members *members)
{
    uint8_t content[NAME_BYTES];
    const char *start = (const char *)members->name + NAME_START;
    if (!tasks_read_name(name, members))
        return false;
    size_t size = object_type(members->name) == &PyLong_Type
                      ? sizeof(PyLongObject) - NAME_START
                      : Py_MIN(sizeof(PyASCIIObject) - NAME_START + name->size, sizeof content);
    return read_and_note(evidence, start, content, size);
}

/* What `coroutine.__await__()` and a step of an asynchronous generator give is a small object,
 * whose first member is the real thing. */
static bool is_wrapper(const PyObject *object)
{
    static const PyTypeObject *last_other; /* nearly every chain ends in the same kind of future */
    bp_buffer name = {0};
    const PyTypeObject *type = object_type(object);
    if (!type || type == last_other)
        return false;
    bool wraps = object_put_c_text(&name, peek_pointer((const void *)&type->tp_name)) &&
                 (strcmp(bp_buffer_text(&name), "coroutine_wrapper") == 0 ||
                  strcmp(bp_buffer_text(&name), "anext_awaitable") == 0 ||
                  strncmp(bp_buffer_text(&name), "async_generator_a", 17) == 0);
    bp_buffer_fini(&name);
    last_other = wraps ? last_other : type;
    return wraps;
}

static bool find_generator(generator_view *view, const PyObject *object)
{
    for (int wrappers = 0; object && wrappers < 3; wrappers++) {
        if (generator_peek(view, object))
            return true;
        object = is_wrapper(object) ? peek_pointer(object + 1) : NULL;
    }
    return false;
}

/* Keeps the outermost frames of a chain that is too long. */
static bool walk(copied_stack *stack, chain_evidence *evidence, const PyObject *object)
{
    generator_view view;
    stack->depth = 0;
    while (stack->depth < MOST_COPIED_FRAMES && find_generator(&view, object)) {
        if (!view.is_suspended || !view.frame.code)
            return false;
        stack->frames[stack->depth++] = view.frame;
        note(evidence, frame_instruction_place(view.frame.address),
             (const void *)&view.frame.instruction, sizeof view.frame.instruction);
        note(evidence, view.state_place, &view.state, sizeof view.state);
        uintptr_t awaited = 0;
        if (view.awaited_place &&
            !read_and_note(evidence, view.awaited_place, &awaited, sizeof awaited))
            return false;
        object = frame_value(awaited);
    }
    for (uint32_t inner = 0, outer = stack->depth; inner + 1 < outer; inner++) {
        frame_view swapped = stack->frames[--outer];
        stack->frames[outer] = stack->frames[inner];
        stack->frames[inner] = swapped;
    }
    return stack->depth > 0;
}

static bool holds_now(const chain_evidence *evidence)
{
    static uint8_t now[PIECES_AT_ONCE * LONGEST_PIECE];
    const uint8_t *before = evidence->content.bytes;
    for (size_t first = 0; first < evidence->places.count; first += PIECES_AT_ONCE) {
        const struct iovec *from = evidence->places.items + first;
        size_t count = Py_MIN(evidence->places.count - first, PIECES_AT_ONCE);
        size_t size = 0;
        for (size_t i = 0; i < count; i++)
            size += from[i].iov_len;
        if (!peek_pieces(now, from, count) || memcmp(now, before, size) != 0)
            return false;
        before += size;
    }
    return true;
}

bool await_chain_copy(copied_stack *stack, bp_buffer *name, chain_evidence *evidence,
                      const task_members *task)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        task_members members;
        evidence->places.count = 0;
        bp_buffer_clear(&evidence->content);
        if (!read_and_note(evidence, task, &members, sizeof members) ||
            !walk(stack, evidence, members.coroutine) || !read_name(name, evidence, &members) ||
            evidence->content.failed)
            break;
        if (holds_now(evidence))
            return true;
        peek_keep_pages(true);
    }
    evidence->places.count = 0;
    return false;
}

bool await_chain_holds(const chain_evidence *evidence)
{
    const uint8_t *before = evidence->content.bytes;
    for (size_t i = 0; i < evidence->places.count; i++) {
        struct iovec place = evidence->places.items[i];
        uint8_t content[LONGEST_PIECE];
        if (!peek(content, place.iov_base, place.iov_len) ||
            memcmp(content, before, place.iov_len) != 0)
            return false;
        before += place.iov_len;
    }
    return evidence->places.count > 0;
}

void await_chain_fini(chain_evidence *evidence)
{
    bp_array_fini(&evidence->places);
    bp_buffer_fini(&evidence->content);
}
