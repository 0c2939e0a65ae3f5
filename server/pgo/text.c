/* The text profile that the runtime reads with DOTNET_ReadPGOData. */
#include <assert.h>
#include <inttypes.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "server/pgo/export.h"
#include "server/pgo/plan.h"

#define NAME_SEED 0x6DA3B944U

/* ---- The two hashes by which the runtime finds a method ---- */

static uint32_t stir(uint32_t hash, unsigned bits)
{
    return hash + (hash << bits | hash >> (32 - bits));
}

static uint32_t hash_text(const char *text)
{
    if (text[0] == '\0')
        return 0;
    uint32_t lanes[2] = {NAME_SEED, 0};
    /* The runtime reads the bytes as signed. */
    for (size_t i = 0; text[i]; i++)
        lanes[i % 2] = stir(lanes[i % 2], 5) ^ (uint32_t)(int32_t)(int8_t)text[i];
    return stir(lanes[0], 8) ^ stir(lanes[1], 8);
}

static uint32_t hash_type_name(const bp_intern *names, uint32_t number)
{
    pgo_type_name name = pgo_type_names_get(names, number);
    uint32_t hash = hash_text(name.space) ^ hash_text(name.name);
    if (name.enclosing != PGO_NO_NAME)
        hash ^= stir(hash_type_name(names, name.enclosing), 11);
    return hash;
}

/* Mixes in the next `count` types, and steps over them. */
static uint32_t instantiate(const bp_intern *names, uint32_t hash, const pgo_type **next,
                            uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const pgo_type *type = (*next)++;
        hash = stir(hash, 13) ^
               instantiate(names, hash_type_name(names, type->name), next, type->argument_count);
    }
    return count > 0 ? stir(hash, 15) : hash;
}

/* Of its names and type arguments; the signature plays no part. */
static uint32_t method_hash(const bp_intern *names, const pgo_instance *instance, const char *name)
{
    const pgo_type *owner = instance->types.items;
    const pgo_type *next = owner + 1;
    uint32_t hash =
        instantiate(names, hash_type_name(names, owner->name), &next, owner->argument_count);
    return hash ^ instantiate(names, hash_text(name), &next, instance->argument_count);
}

static void put_instruction(bp_buffer *words, const pgo_instruction *instruction)
{
    uint32_t opcode =
        instruction->opcode > 0xFF ? instruction->opcode : 0xFF00U | instruction->opcode;
    bp_buffer_put_u32(words, opcode);
    if (instruction->flow == PGO_FLOW_SWITCH) {
        bp_buffer_put_u32(words, opcode);
        bp_buffer_put_u32(words, pgo_instruction_target_count(instruction));
    }
    if (!instruction->has_token) {
        bp_buffer_put(words, instruction->operand.next, instruction->operand.left);
        bp_buffer_put_zeros(words, (0 - instruction->operand.left) % sizeof(uint32_t));
    }
}

/* Of its IL, without the tokens. */
static uint32_t code_hash(const pgo_body *body)
{
    bp_buffer words = {0};
    for (size_t i = 0; i < body->clauses.count; i++) {
        const pgo_clause *clause = &body->clauses.items[i];
        bp_buffer_put_u32(&words, clause->kind);
        bp_buffer_put_u32(&words, clause->try_offset);
        bp_buffer_put_u32(&words, clause->try_size);
        bp_buffer_put_u32(&words, clause->handler_size);
        bp_buffer_put_u32(&words, clause->handler_offset);
        if (clause->kind == PGO_CLAUSE_FILTER)
            bp_buffer_put_u32(&words, clause->filter_offset);
    }
    bp_buffer_put_u32(&words, body->max_stack);
    bp_buffer_put_u32(&words, (uint32_t)body->clauses.count);
    for (pgo_instruction instruction = {0}; pgo_instruction_next(body, &instruction);)
        put_instruction(&words, &instruction);
    assert(words.bytes);
    uint32_t hash = XXH32(words.bytes, words.size, 0);
    bp_buffer_fini(&words);
    return hash;
}

/* ---- The text ---- */

/* The runtime reads a line into a buffer of 256 bytes at least, and ignores the names. */
#define MAX_LABEL_BYTES 200

static void write_label(bp_buffer *output, const char *key, const char *text, size_t size)
{
    if (size > MAX_LABEL_BYTES) {
        for (size = MAX_LABEL_BYTES; size > 0 && (text[size] & 0xC0) == 0x80;)
            size--;
    }
    bp_buffer_printf(output, "%s: ", key);
    for (size_t i = 0; i < size; i++)
        bp_buffer_put_u8(output, (unsigned char)text[i] < ' ' ? '?' : text[i]);
    bp_buffer_put_u8(output, '\n');
}

static void write_counts(bp_buffer *output, const pgo_method *method)
{
    for (size_t i = 0; i < method->counts.count; i++) {
        const bp_pgo_count *count = &method->counts.items[i];
        bp_buffer_printf(output,
                         "Schema InstrumentationKind %" PRIu32 " ILOffset %" PRIu32
                         " Count 1 Other %" PRIu32 "\n%" PRIu32,
                         bp_pgo_count_kind(count, method->wide), count->offset, count->target,
                         (uint32_t)count->count);
        if (method->wide)
            bp_buffer_printf(output, " %" PRIu32, (uint32_t)(count->count >> 32));
        bp_buffer_put_u8(output, '\n');
    }
}

static void write_method(bp_buffer *output, const pgo_plan *plan, const pgo_method *method)
{
    uint32_t of_code = code_hash(&method->body);
    const char *name = method->function->name;
    size_t name_size = strcspn(name, "(");
    for (size_t i = 0; i < method->instances.count; i++) {
        uint32_t of_method =
            method_hash(&plan->names, &method->instances.items[i], pgo_method_name(method));
        bp_buffer_printf(output,
                         "@@@ codehash 0x%08" PRIX32 " methodhash 0x%08" PRIX32
                         " ilSize 0x%08zX records 0x%08zX\n",
                         of_code, of_method, method->body.code.left, method->counts.count);
        write_label(output, "MethodName", name, name_size);
        write_label(output, "Signature", name + name_size, strlen(name + name_size));
        write_counts(output, method);
    }
}

int pgo_export_text(const profile *source, const pgo_options *options, bp_buffer *output,
                    bp_error *error)
{
    pgo_plan plan;
    int result = pgo_plan_init(&plan, source, options, error);
    if (result == 0) {
        size_t entries = 0;
        for (size_t i = 0; i < plan.methods.count; i++)
            entries += plan.methods.items[i].instances.count;
        bp_buffer_printf(output, "*** START PGO Data, max index = %zu ***\n", entries);
        for (size_t i = 0; i < plan.methods.count; i++)
            write_method(output, &plan, &plan.methods.items[i]);
        bp_buffer_put_text(output, "*** END PGO Data ***\n");
        pgo_plan_summarize(&plan, true);
    }
    pgo_plan_fini(&plan);
    return result;
}
