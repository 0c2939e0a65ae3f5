#include "server/pgo/hashes.h"

#include <assert.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define NAME_SEED 0x6DA3B944U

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

uint32_t pgo_method_hash(const bp_intern *names, const pgo_instance *instance, const char *name)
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

uint32_t pgo_code_hash(const pgo_body *body)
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
