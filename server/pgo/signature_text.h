/* Prints signatures as Mono does: "void(int,System.Span`1<char>&)". Its ahead-of-time compiler
 * finds methods by this text, and since it names no assembly, a reference and its definition agree
 * in it. */
#ifndef SERVER_PGO_SIGNATURE_TEXT_H
#define SERVER_PGO_SIGNATURE_TEXT_H

#include "server/pgo/instances.h"

/* What is printed for a generic parameter: the instance's argument, or else the parameter's name in
 * the method's definition, or else its number. */
typedef struct {
    const pgo_instance *instance;
    uint32_t method;
} pgo_parameter_source;

/* The token of a type, among a signature's bytes. */
typedef struct {
    const uint8_t *start, *end;
    uint32_t name;
} pgo_mention;

typedef BP_ARRAY(pgo_mention) pgo_mentions;

/* Appends the tokens in a method's signature, and steps over it. The cursor fails if it is damaged.
 */
void pgo_signature_find_mentions(pgo_mentions *mentions, bp_intern *names,
                                 const clr_assembly *assembly, bp_cursor *signature);

/* Steps over an array's rank, sizes and lower bounds, and gives the rank. */
uint32_t pgo_signature_read_shape(bp_cursor *signature);

/* False if the signature is damaged. */
bool pgo_signature_put_text(bp_buffer *text, bp_intern *names, const clr_assembly *assembly,
                            bp_cursor signature, pgo_parameter_source parameters);

typedef struct {
    uint32_t generic_count;
    uint32_t parameter_count;
} pgo_arity;

/* Reads a method's signature up to its result. */
pgo_arity pgo_signature_read_arity(bp_cursor *signature);

#endif
