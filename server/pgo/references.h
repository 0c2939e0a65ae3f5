/* Refers from a new image to the methods of other assemblies, by name and signature. */
#ifndef SERVER_PGO_REFERENCES_H
#define SERVER_PGO_REFERENCES_H

#include "server/pgo/image_writer.h"
#include "server/pgo/plan.h"

/* Gives the token of a MemberRef or a MethodSpec, or 0 if the method's signature is damaged. */
uint32_t pgo_reference_method(pgo_image *image, bp_intern *names, const pgo_method *method,
                              const pgo_instance *instance);

#endif
